"""What `install` serves as `pytorch3d._C`, with the signatures of PyTorch3D 0.7.4 to 0.7.9.

PyTorch3D's own Python has an autograd function for each op, which calls a forward and a backward function of
this module. A backward function gets the indices that the forward one found, computes their values again on
the library's tape, and pulls the gradients back through that.
"""

# Its names are those of the compiled module, so all of them are exported, even those with an underscore.
# ruff: noqa: F401

from .bins import _rasterize_meshes_coarse, _rasterize_meshes_fine, _rasterize_points_coarse
from .blending import (
    accum_alphacomposite,
    accum_alphacomposite_backward,
    accum_weightedsum,
    accum_weightedsum_backward,
    accum_weightedsumnorm,
    accum_weightedsumnorm_backward,
    interp_face_attrs_backward,
    interp_face_attrs_forward,
    sigmoid_alpha_blend,
    sigmoid_alpha_blend_backward,
)
from .distances import (
    edge_point_dist_backward,
    edge_point_dist_forward,
    face_point_dist_backward,
    face_point_dist_forward,
    point_edge_array_dist_backward,
    point_edge_array_dist_forward,
    point_edge_dist_backward,
    point_edge_dist_forward,
    point_face_array_dist_backward,
    point_face_array_dist_forward,
    point_face_dist_backward,
    point_face_dist_forward,
)
from .meshes import (
    face_areas_normals_backward,
    face_areas_normals_forward,
    gather_scatter,
    mesh_normal_consistency_find_verts,
    packed_to_padded,
    padded_to_packed,
)
from .neighbors import (
    ball_query,
    knn_check_version,
    knn_points_backward,
    knn_points_idx,
    sample_farthest_points,
)
from .pulsar import (
    EPS,
    MAX_FLOAT,
    MAX_INT,
    MAX_UINT,
    MAX_USHORT,
    PULSAR_MAX_GRAD_SPHERES,
    PulsarRenderer,
    pulsar_sphere_ids_from_result_info_nograd,
)
from .rasterizers import (
    _rasterize_meshes_naive,
    _rasterize_points_naive,
    rasterize_meshes,
    rasterize_meshes_backward,
    rasterize_points,
    rasterize_points_backward,
)
from .volumes import (
    iou_box3d,
    marching_cubes,
    points_to_volumes_backward,
    points_to_volumes_forward,
    sample_pdf,
)
