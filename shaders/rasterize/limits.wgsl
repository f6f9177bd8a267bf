// Reads and writes the key of the farthest face that counts toward each pixel of a silhouette.

// The greatest index at the greatest finite depth. With this limit, every face counts.
const NO_LIMIT = vec2(0xffffffffu, 0x7f7fffffu);

@group(0) @binding(5) var<storage, read_write> last_depths: array<u32>;
@group(0) @binding(6) var<storage, read_write> last_faces: array<u32>;

fn read_limit(place: i32) -> vec2<u32> {
    return vec2(last_faces[params.first_word + place], last_depths[params.first_word + place]);
}

fn write_limit(place: i32, key: vec2<u32>) {
    last_faces[params.first_word + place] = key.x;
    last_depths[params.first_word + place] = key.y;
}
