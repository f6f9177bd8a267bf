// Reads an array of which only one page is bound. There is one copy of this for each such array.
//
// A value that is in this page is kept at `place` of the scratch array. Any other is there already,
// once the kernel has run for every page.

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
