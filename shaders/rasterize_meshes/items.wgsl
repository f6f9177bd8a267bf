// An item is one face in one image. `face_setup`, `face_bounds` and the depth functions are
// generated from src/render/rasterize/face.rs.

const TILE = 16;
alias Face = array<f32, 28>;

@group(0) @binding(0) var<storage, read> verts: array<f32>;
@group(0) @binding(1) var<storage, read> corners: array<i32>;
@group(0) @binding(2) var<storage, read> face_starts: array<i32>;

struct Item {
    image: i32,
    id: i32,
    face: Face,
    // The pixels of the window that it may touch. Rows count from the window's first.
    first: vec2<i32>,
    last: vec2<i32>,
}

fn mesh_of_face(id: i32) -> i32 {
    var low = 0;
    var high = params.meshes;
    while high - low > 1 {
        let middle = (low + high) / 2;
        if face_starts[middle] <= id {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

fn load_item(index: i32) -> Item {
    var item: Item;
    if params.faces_per_view > 0 {
        item.image = index / params.faces_per_view;
        item.id = index % params.faces_per_view;
    } else {
        item.id = params.first_item + index;
        item.image = mesh_of_face(item.id) - params.first_image;
    }
    let first_vertex = (params.first_image + item.image) * params.vertex_stride;
    let at = (vec3(corners[item.id * 3], corners[item.id * 3 + 1], corners[item.id * 3 + 2]) + first_vertex) * 3;
    item.face = face_setup(array(
        verts[at.x], verts[at.x + 1], verts[at.x + 2],
        verts[at.y], verts[at.y + 1], verts[at.y + 2],
        verts[at.z], verts[at.z + 1], verts[at.z + 2],
    ));
    let bounds = face_bounds(item.face);
    item.first = max(vec2(i32(bounds[0]), i32(bounds[1]) - params.first_row), vec2(0));
    item.last = min(vec2(i32(bounds[2]), i32(bounds[3]) - params.first_row), vec2(params.width, params.rows) - 1);
    return item;
}

fn pixel_in_image(pixel: vec2<i32>) -> array<f32, 2> {
    return array(f32(pixel.x), f32(pixel.y + params.first_row));
}

fn tiles_per_image() -> vec2<i32> {
    return (vec2(params.width, params.rows) + TILE - 1) / TILE;
}
