// Farthest point sampling of small clouds, with one block for each. The threads hold all the points and their ranks in
// registers, so a step reads nothing from memory but the new sample.

struct alignas(16) Cloud {
    unsigned first_point, points, samples, first_sample;
};

KERNEL(GROUP_SIZE) sample_small_clouds(const float* __restrict__ coordinates, const Cloud* __restrict__ clouds,
                                       unsigned* __restrict__ all_samples, const Params params) {
    // Steps take turns with the two arrays, so one barrier serves each step.
    __shared__ Key warp_keys[2][WARPS];
    const Cloud cloud = clouds[blockIdx.x];
    const unsigned lane = threadIdx.x;
    unsigned* samples = all_samples + blockIdx.x * params.width;
    for (unsigned place = cloud.samples + lane; place < unsigned(params.width); place += GROUP_SIZE) samples[place] = NONE;

    // A slot beyond the end of the cloud counts as chosen.
    Point points[POINTS_PER_THREAD];
    unsigned ranks[POINTS_PER_THREAD];
#pragma unroll
    for (unsigned slot = 0; slot < POINTS_PER_THREAD; slot++) {
        const unsigned place = slot * GROUP_SIZE + lane;
        const bool is_real = place < cloud.points;
        points[slot] = point_at(coordinates, is_real ? cloud.first_point + place : 0, params.dims);
        ranks[slot] = is_real ? NONE : 0;
    }

    unsigned sample = cloud.first_point + cloud.first_sample;
    for (unsigned step = 0; step < cloud.samples; step++) {
        if (lane == 0) samples[step] = sample;
        const Point position = point_at(coordinates, sample, params.dims);
        Key best = 0;
#pragma unroll
        for (unsigned slot = 0; slot < POINTS_PER_THREAD; slot++) {
            if (slot * GROUP_SIZE >= cloud.points) continue;
            const unsigned index = cloud.first_point + slot * GROUP_SIZE + lane;
            const unsigned rank = __float_as_uint(squared_length(points[slot] - position)) + 1;
            ranks[slot] = index == sample ? 0 : min(ranks[slot], rank);
            best = max(best, make_key(ranks[slot], ~index));
        }
        sample = ~unsigned(greatest_in_block(best, warp_keys[step % 2]));
    }
}
