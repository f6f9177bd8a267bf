// An item is one shape in one image. `shape_bounds` and the depth functions are generated.

using Key = unsigned long long;

struct Cell {
    int x, y;
};

struct ShapeReader {
    const float* __restrict__ verts;
    const int* __restrict__ corners;
    const int* __restrict__ shape_starts;
};

#define SHAPE_ARGUMENTS \
    const float *__restrict__ verts, const int *__restrict__ corners, const int *__restrict__ shape_starts

struct Item {
    int image;
    int id;
    Shape shape;
    // The pixels of the window that it may touch. Rows count from the window's first.
    Cell first, last;
};

DEVICE int element_of_shape(const ShapeReader& reader, int id, const Params& params) {
    int low = 0, high = params.elements;
    while (high - low > 1) {
        const int middle = (low + high) / 2;
        if (reader.shape_starts[middle] <= id) low = middle;
        else high = middle;
    }
    return low;
}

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

DEVICE Floats<2> pixel_in_image(Cell pixel, const Params& params) {
    return {{float(pixel.x), float(pixel.y + params.first_row)}};
}

// A pixel's position among those of the window.
DEVICE int place_of(int image, Cell pixel, const Params& params) {
    return (image * params.rows + pixel.y) * params.width + pixel.x;
}

DEVICE Cell tiles_per_image(const Params& params) {
    return {(params.width + TILE - 1) / TILE, (params.rows + TILE - 1) / TILE};
}

// Depth above shape index, so that the lesser key is the nearer shape, or the first at one depth.
DEVICE Key depth_key(float depth, int id) { return Key(__float_as_uint(depth)) << 32 | unsigned(id); }
