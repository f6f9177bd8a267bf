// Finds the batch element of a node by binary search.
fn element_of_node(node: u32) -> Element {
    var low = 0;
    var high = params.elements;
    while high - low > 1 {
        let middle = (low + high) / 2;
        if elements[middle].first_node <= node {
            low = middle;
        } else {
            high = middle;
        }
    }
    return elements[low];
}

// Finds the index of the batch element of the item at this place, likewise.
fn element_of_item(place: u32) -> i32 {
    var low = 0;
    var high = params.elements;
    while high - low > 1 {
        let middle = (low + high) / 2;
        if elements[middle].first_item <= place {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}
