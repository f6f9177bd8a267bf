// Farthest point sampling of small clouds, with one workgroup for each. The threads hold all the points and their ranks,
// so a step reads nothing from memory but the new sample.

struct Cloud {
    first_point: u32,
    points: u32,
    samples: u32,
    first_sample: u32,
}

@group(0) @binding(1) var<storage, read> clouds: array<Cloud>;
@group(0) @binding(2) var<storage, read_write> samples: array<u32>;

@compute @workgroup_size(GROUP_SIZE)
fn sample_small_clouds(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let element = group_index(group);
    if element * GROUP_SIZE >= u32(params.count) {
        return;
    }
    let cloud = clouds[element];
    let row = element * u32(params.width);
    for (var place = cloud.samples + lane; place < u32(params.width); place += GROUP_SIZE) {
        samples[row + place] = NONE;
    }

    // A slot beyond the end of the cloud counts as chosen.
    var points: array<vec3<f32>, POINTS_PER_THREAD>;
    var ranks: array<u32, POINTS_PER_THREAD>;
    for (var slot = 0u; slot < POINTS_PER_THREAD; slot++) {
        let place = slot * GROUP_SIZE + lane;
        let is_real = place < cloud.points;
        points[slot] = point_at(select(0u, cloud.first_point + place, is_real));
        ranks[slot] = select(0u, NONE, is_real);
    }

    var sample = cloud.first_point + cloud.first_sample;
    for (var step = 0u; step < cloud.samples; step++) {
        if lane == 0u {
            samples[row + step] = sample;
        }
        let position = point_at(sample);
        var best = vec2(0u);
        for (var slot = 0u; slot < POINTS_PER_THREAD; slot++) {
            if slot * GROUP_SIZE < cloud.points {
                let index = cloud.first_point + slot * GROUP_SIZE + lane;
                let rank = bitcast<u32>(squared_length(points[slot] - position)) + 1u;
                ranks[slot] = select(min(ranks[slot], rank), 0u, index == sample);
                best = greater(best, vec2(ranks[slot], ~index));
            }
        }
        sample = ~greatest_in_group(best, lane).y;
    }
}
