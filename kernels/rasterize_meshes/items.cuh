// An item is one face in one image. `face_setup`, `face_bounds` and the depth functions are
// generated from src/render/rasterize/face.rs.

constexpr int TILE = 16;
using Face = Floats<28>;
using Key = unsigned long long;

struct Cell {
    int x, y;
};

struct Faces {
    const float* __restrict__ verts;
    const int* __restrict__ corners;
    const int* __restrict__ face_starts;
};

#define FACES_ARGUMENTS \
    const float *__restrict__ verts, const int *__restrict__ corners, const int *__restrict__ face_starts

struct Item {
    int image;
    int id;
    Face face;
    // The pixels of the window that it may touch. Rows count from the window's first.
    Cell first, last;
};

DEVICE int mesh_of_face(const Faces& faces, int id, const Params& params) {
    int low = 0, high = params.meshes;
    while (high - low > 1) {
        const int middle = (low + high) / 2;
        if (faces.face_starts[middle] <= id) low = middle;
        else high = middle;
    }
    return low;
}

DEVICE Item load_item(const Faces& faces, int index, const Params& params) {
    Item item;
    if (params.faces_per_view > 0) {
        item.image = index / params.faces_per_view;
        item.id = index % params.faces_per_view;
    } else {
        item.id = params.first_item + index;
        item.image = mesh_of_face(faces, item.id, params) - params.first_image;
    }
    const int first_vertex = (params.first_image + item.image) * params.vertex_stride;
    Floats<9> xyz;
#pragma unroll
    for (int at = 0; at < 9; at++) {
        xyz[at] = faces.verts[(faces.corners[item.id * 3 + at / 3] + first_vertex) * 3 + at % 3];
    }
    item.face = face_setup(xyz, params);
    const Floats<4> bounds = face_bounds(item.face, params);
    item.first = {int(bounds[0]), max(int(bounds[1]) - params.first_row, 0)};
    item.last = {int(bounds[2]), min(int(bounds[3]) - params.first_row, params.rows - 1)};
    return item;
}

DEVICE Floats<2> pixel_in_image(Cell pixel, const Params& params) {
    return {{float(pixel.x), float(pixel.y + params.first_row)}};
}

DEVICE Cell tiles_per_image(const Params& params) {
    return {(params.width + TILE - 1) / TILE, (params.rows + TILE - 1) / TILE};
}

// Depth above face index, so that the lesser key is the nearer face, or the first at one depth.
DEVICE Key depth_key(float depth, int id) { return Key(__float_as_uint(depth)) << 32 | unsigned(id); }
