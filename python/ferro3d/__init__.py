"""ferro3d's kernels for Python: under existing PyTorch3D and MinkowskiEngine code, and as a few functions.

Importing this package changes nothing else, and imports neither torch nor NumPy. Call `install`, or run a
script with `python -m ferro3d`, to serve `pytorch3d._C` and `MinkowskiEngine`.
"""

from . import _native
from ._functions import antialias, chamfer, knn, silhouette
from ._install import install
from ._models import Model, load, picture, save

__all__ = ["Model", "antialias", "chamfer", "install", "knn", "load", "picture", "save", "silhouette"]
__version__ = _native.VERSION
