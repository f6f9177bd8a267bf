// Metal shaders include this. All that ours use is in metal_stdlib.
