// Turns the inverted keys of the atomic depth buffer into shape indices. An empty pixel gives -1.

KERNEL(256) resolve_depth(const Key* __restrict__ keys, unsigned* __restrict__ nearest, const Params params) {
    const unsigned pixel = thread_index();
    if (pixel < unsigned(params.count)) nearest[params.first_word + pixel] = ~unsigned(keys[pixel]);
}
