// Loads items, and makes their keys. An item is one shape in one image. `shape_bounds` and the depth functions
// are generated, and src/render/rasterize/gpu/mod.rs defines the terms that these files use.

using Key = unsigned long long;

// A tile's cursor is at least this if there was no room for its list.
constexpr unsigned NO_LIST = 1u << 31;

// The column and row of a pixel or of a tile.
struct Cell {
    int x, y;
};

struct ShapeReader {
    const float* __restrict__ verts;
    const int* __restrict__ corners;
    // The packed index of the first shape of each batch element.
    const int* __restrict__ shape_starts;
};

#define SHAPE_ARGUMENTS \
    const float *__restrict__ verts, const int *__restrict__ corners, const int *__restrict__ shape_starts

struct Item {
    // The image's index, counted from the window's first.
    int image;
    // The shape's packed index.
    int id;
    Shape shape;
    // The bounds of the pixels that the shape may touch. Rows count from the window's first.
    Cell first, last;
};

// Finds the batch element of a shape by binary search.
DEVICE int element_of_shape(const ShapeReader& reader, int id, const Params& params) {
    int low = 0, high = params.elements;
    while (high - low > 1) {
        const int middle = (low + high) / 2;
        if (reader.shape_starts[middle] <= id) low = middle;
        else high = middle;
    }
    return low;
}

// Sets up the window's item `index`, and clips its bounds to the window.
DEVICE Item load_item(const ShapeReader& reader, int index, const Params& params) {
    Item item;
    if (params.shapes_per_view > 0) {
        item.image = index / params.shapes_per_view;
        item.id = index % params.shapes_per_view;
    } else {
        item.id = params.first_item + index;
        item.image = element_of_shape(reader, item.id, params) - params.first_image;
    }

    const int first_vertex = (params.first_image + item.image) * params.vertex_stride - params.skipped_vertices;
    item.shape = load_shape(reader.verts, reader.corners, item.id, first_vertex, params);
    const Floats<4> bounds = shape_bounds(item.shape, params);
    item.first = {int(bounds[0]), max(int(bounds[1]) - params.first_row, 0)};
    item.last = {int(bounds[2]), min(int(bounds[3]) - params.first_row, params.rows - 1)};
    return item;
}

// The column and row in the whole image of a pixel of the window.
DEVICE Floats<2> pixel_in_image(Cell pixel, const Params& params) {
    return {{float(pixel.x), float(pixel.y + params.first_row)}};
}

// A pixel's *place*: its row-major index among the pixels of the window.
DEVICE int place_of(int image, Cell pixel, const Params& params) {
    return (image * params.rows + pixel.y) * params.width + pixel.x;
}

DEVICE Cell tiles_per_image(const Params& params) {
    return {(params.width + TILE - 1) / TILE, (params.rows + TILE - 1) / TILE};
}

// Packs the bits of a depth above a shape's index. The lesser key is the nearer shape, and ties go to the lower
// index.
DEVICE Key depth_key(float depth, int id) { return Key(__float_as_uint(depth)) << 32 | unsigned(id); }
