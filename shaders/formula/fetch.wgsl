// Reads an array of which only one page is bound. Each such array gets its own copy of this function.
//
// If the value is in the bound page, it is saved at `place` in the scratch array `fetched`. So once the kernel has
// run for every page, the scratch array has the value, whichever page is bound.

fn fetch_from_ARRAY(index: i32, place: i32, live: bool) -> u32 {
    if !live {
        return 0u;
    }
    let in_page = u32(index - params.page_start);
    if in_page < u32(params.page_len) {
        fetched[place] = ARRAY[in_page];
    }
    return fetched[place];
}
