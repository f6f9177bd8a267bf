// A tile's cursor is at least this if there was no room for its list.
const NO_LIST = 0x80000000u;
