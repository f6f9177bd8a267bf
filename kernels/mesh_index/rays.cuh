// Casts one ray in each thread, depth first and into the nearer child first.
//
// In place of a stack, the bit trail `trail` marks each level whose farther child is still to be visited. Node 0 means
// that the walk is over.

// The distance to a box that the ray misses, which is the greatest float.
constexpr float MISS = 0x1.fffffep127f;

// A ray whose direction is scaled to a largest component of 1, and its distances with it.
struct Ray {
    Point origin, direction, inverse;
    float near;
    // The axis along which it runs fastest.
    int fastest;
};

DEVICE float largest_magnitude(Point v) { return fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fabsf(v.z)); }

// Rotates the axes so that the ray's fastest comes last.
DEVICE Point fastest_last(const Ray& ray, Point v) {
    return ray.fastest == 0 ? Point{v.y, v.z, v.x} : ray.fastest == 1 ? Point{v.z, v.x, v.y} : v;
}

// The distances along the ray to the three planes through a corner of a box, once that is moved by `padding`.
DEVICE Point to_planes(const Ray& ray, Point corner, float padding) {
    const Point gap = corner - ray.origin;
    return {(gap.x + padding) * ray.inverse.x, (gap.y + padding) * ray.inverse.y, (gap.z + padding) * ray.inverse.z};
}

// The distance at which the ray enters a node's padded box.
DEVICE float entry_of(const Ray& ray, const Node node, const Params& params) {
    if (node.least_index == NONE) return MISS;
    const float magnitude =
        fmaxf(largest_magnitude(node.low), largest_magnitude(node.high)) + largest_magnitude(ray.origin);
    const float padding = params.box_padding * magnitude;
    const Point to_low = to_planes(ray, node.low, -padding);
    const Point to_high = to_planes(ray, node.high, padding);
    const Point entries = least(to_low, to_high);
    const Point exits = greatest(to_low, to_high);
    const float entry = fmaxf(fmaxf(entries.x, entries.y), fmaxf(entries.z, ray.near));
    return entry <= fminf(fminf(exits.x, exits.y), exits.z) ? entry : MISS;
}

// The distance at which the ray hits a face.
DEVICE float distance_to_hit(const Ray& ray, const float* verts, unsigned face, const Params& params) {
    const Point a = fastest_last(ray, corner_of(verts, face, 0, params) - ray.origin);
    const Point b = fastest_last(ray, corner_of(verts, face, 1, params) - ray.origin);
    const Point c = fastest_last(ray, corner_of(verts, face, 2, params) - ray.origin);
    // The last component is 1 or -1, so multiplying by it is the same as dividing.
    const Point direction = fastest_last(ray, ray.direction);
    const Floats<2> hit = hit_and_z(flatten(a, b, c), {{direction.x * direction.z, direction.y * direction.z}}, params);
    const float along = hit[1] * direction.z;
    return hit[0] != 0.0f && along >= ray.near ? along : MISS;
}

DEVICE float inverse_slope(float component, const Params& params) {
    return 1.0f / (fabsf(component) < params.least_slope ? params.least_slope : component);
}

KERNEL(64) cast_rays(TREE_ARGUMENTS, State* states, unsigned* __restrict__ hit_faces, const float* __restrict__ origins,
                     const float* __restrict__ directions, const Params params) {
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;
    const Point direction = point_at(directions, thread, 3);
    const float speed = largest_magnitude(direction);
    if (speed == 0.0f) {
        hit_faces[thread] = NONE;
        return;
    }

    const float longest = params.max_distance / fmaxf(speed, 1.0f);
    Ray ray;
    ray.origin = point_at(origins, thread, 3);
    ray.near = fminf(params.near, longest) * speed;
    ray.direction = {direction.x / speed, direction.y / speed, direction.z / speed};
    ray.fastest = fabsf(direction.x) == speed ? 0 : fabsf(direction.y) == speed ? 1 : 2;
    ray.inverse = {inverse_slope(ray.direction.x, params), inverse_slope(ray.direction.y, params),
                   inverse_slope(ray.direction.z, params)};

    // Start at the root, or resume the walk of an earlier launch. `far` is the distance of the best hit so far.
    const State start = {1, 0, fminf(params.far, longest) * speed, NONE};
    auto [node, trail, far, best_face] = params.first_step > 0 ? State(states[1 + thread]) : State(start);

    const Element tree = tree_of(elements, thread, params);
    for (int step = 0; node != 0 && step < params.steps; step++) {
        // Threads descend together, and then test their leaves together.
        bool is_wanted = entry_of(ray, nodes[tree.first_node + node], params) <= far;
        while (is_wanted && node < tree.leaves) {
            const float left = entry_of(ray, nodes[tree.first_node + 2 * node], params);
            const float right = entry_of(ray, nodes[tree.first_node + 2 * node + 1], params);
            is_wanted = fminf(left, right) <= far;
            trail = 2 * trail + (fmaxf(left, right) <= far);
            node = 2 * node + (right < left);
        }

        if (is_wanted) {
#pragma unroll 1
            for (unsigned place = first_place_of(tree, node); place < first_place_of(tree, node + 1); place++) {
                const unsigned face = items[place].index;
                const float along = distance_to_hit(ray, verts, face, params);
                if (along < far || (along == far && face < best_face)) {
                    far = along;
                    best_face = face;
                }
            }
        }

        // Climb to the deepest level that the trail marks, and cross to the sibling there.
        const bool is_over = trail == 0 || (params.takes_any && best_face != NONE);
        const int levels = __ffs(trail | 0x80000000u) - 1;
        node = is_over ? 0 : (node >> levels) ^ 1;
        trail = (trail >> levels) ^ 1;
    }

    // Save the walk, and tell the host if it is unfinished.
    states[1 + thread] = {node, trail, far, best_face};
    if (node != 0) states[0].node = params.first_step + params.steps;
    hit_faces[thread] = best_face;
}
