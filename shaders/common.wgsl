// Put before every shader.

// A dimension holds at most 65,535 workgroups, so a launch is laid out in rows of GROUPS_PER_ROW.
fn group_index(group: vec3<u32>) -> u32 {
    return group.y * GROUPS_PER_ROW + group.x;
}
