// Reads and writes the key of the farthest face that counts toward each pixel of a silhouette.

// The greatest index at the greatest finite depth. With this limit, every face counts.
constexpr Key NO_LIMIT = 0x7f7fffffffffffffull;

struct Limits {
    unsigned* last_depths;
    unsigned* last_faces;
};

#define LIMITS_ARGUMENTS                                                                    \
    SHAPE_ARGUMENTS, const unsigned *__restrict__ lists, const int *__restrict__ entries, \
        unsigned *__restrict__ last_depths, unsigned *__restrict__ last_faces

DEVICE Key read_limit(Limits limits, int place, const Params& params) {
    return Key(limits.last_depths[params.first_word + place]) << 32 | limits.last_faces[params.first_word + place];
}

DEVICE void write_limit(Limits limits, int place, Key key, const Params& params) {
    limits.last_depths[params.first_word + place] = key >> 32;
    limits.last_faces[params.first_word + place] = unsigned(key);
}
