// The forward pass of soft silhouettes, which sums the optical depth of the faces that count at each pixel. In
// phase 0 all faces count, because `choose_faces` has not run.

// Optical depth is summed in fixed point, with this many steps to a unit, so that the order of a tile's faces
// does not change the result.
constexpr float STEPS = 1 << 26;

// `transmittance` gets the bits of each pixel's result. Until the last share, it holds the fixed-point sum so far.
KERNEL(TILE_PIXELS) sum_optical_depth(LIMITS_ARGUMENTS, unsigned* __restrict__ transmittance, const Params params) {
    __shared__ Item batch[BATCH];
    const Limits limits = {last_depths, last_faces};
    const Cell pixel = tile_pixel(params);
    const int place = tile_place(pixel, params);
    const Key last = place >= 0 && params.phase > 0 ? read_limit(limits, place, params) : NO_LIMIT;
    unsigned steps = place >= 0 && params.share > 0 ? transmittance[params.first_word + place] : 0;

    for_each_item({{verts, corners, shape_starts}, lists, entries, batch}, pixel, params, [&](const Item& item) {
        // The terms are the depth and the optical depth.
        const Floats<2> terms = face_optical_depth(item.shape, pixel_in_image(pixel, params), params);
        if (terms[0] < 0.0f || last < depth_key(terms[0], item.id)) return;
        steps = min(steps + unsigned(terms[1] * STEPS + 0.5f), unsigned(max_optical_depth(params)[0] * STEPS));
    });

    if (place < 0) return;
    transmittance[params.first_word + place] =
        is_last_share(params) ? __float_as_uint(expf(-float(steps) / STEPS)) : steps;
    write_limit(limits, place, last, params);
}
