// Loads items, and compares their keys. An item is one shape in one image. `shape_bounds` and the depth functions
// are generated, and src/render/rasterize/gpu/mod.rs defines the terms that these files use.

// The packed index of the first shape of each batch element.
@group(0) @binding(2) var<storage, read> shape_starts: array<i32>;

struct Item {
    // The image's index, counted from the window's first.
    image: i32,
    // The shape's packed index.
    id: i32,
    shape: Shape,
    // The bounds of the pixels that the shape may touch. Rows count from the window's first.
    first: vec2<i32>,
    last: vec2<i32>,
}

// Finds the batch element of a shape by binary search.
fn element_of_shape(id: i32) -> i32 {
    var low = 0;
    var high = params.elements;
    while high - low > 1 {
        let middle = (low + high) / 2;
        if shape_starts[middle] <= id {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

// Sets up the window's item `index`, and clips its bounds to the window.
fn load_item(index: i32) -> Item {
    var item: Item;
    if params.shapes_per_view > 0 {
        item.image = index / params.shapes_per_view;
        item.id = index % params.shapes_per_view;
    } else {
        item.id = params.first_item + index;
        item.image = element_of_shape(item.id) - params.first_image;
    }

    let first_vertex = (params.first_image + item.image) * params.vertex_stride - params.skipped_vertices;
    item.shape = load_shape(item.id, first_vertex);
    let bounds = shape_bounds(item.shape.values);
    item.first = max(vec2(i32(bounds[0]), i32(bounds[1]) - params.first_row), vec2(0));
    item.last = min(vec2(i32(bounds[2]), i32(bounds[3]) - params.first_row), vec2(params.width, params.rows) - 1);
    return item;
}

// The column and row in the whole image of a pixel of the window.
fn pixel_in_image(pixel: vec2<i32>) -> array<f32, 2> {
    return array(f32(pixel.x), f32(pixel.y + params.first_row));
}

// A pixel's *place*: its row-major index among the pixels of the window.
fn place_of(image: i32, pixel: vec2<i32>) -> i32 {
    return (image * params.rows + pixel.y) * params.width + pixel.x;
}

fn tiles_per_image() -> vec2<i32> {
    return (vec2(params.width, params.rows) + TILE - 1) / TILE;
}

// Compares keys by depth and then by index. A key's x is a shape's index, and its y is the bits of its depth.
fn is_nearer(key: vec2<u32>, other: vec2<u32>) -> bool {
    return key.y < other.y || (key.y == other.y && key.x < other.x);
}

// Whether a shape is kept (its depth is not negative) and is no farther than the key `last`. The last shape
// itself is recognized by its index, because a driver may round its depth differently in two kernels.
fn counts(id: i32, depth: f32, last: vec2<u32>) -> bool {
    return depth >= 0.0 && (u32(id) == last.x || is_nearer(vec2(u32(id), bitcast<u32>(depth)), last));
}
