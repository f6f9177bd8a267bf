"""llvmpipe, Mesa's software OpenGL."""

from __future__ import annotations

from typing import Any

import numpy as np
from scene import DATA, DISTANCE, FOCAL, Peer, Run

PROJECT = f"z = {DISTANCE} - p.z; gl_Position = vec4(p.xy * {FOCAL}, 1.02 * z - 2.02, z);"


def context() -> Any:
    import moderngl

    gl = moderngl.create_context(standalone=True, backend="egl")
    gl.enable(moderngl.DEPTH_TEST)
    return gl


def frames(gl: Any, program: Any, mesh: str, attributes: list[Any], image: Any) -> Run:
    """Each frame uploads the vertices, draws, and reads the image back."""
    verts = DATA[f"{mesh}_verts"]
    buffer = gl.buffer(verts)
    draw = gl.vertex_array(program, [(buffer, "3f", "p"), *attributes], gl.buffer(DATA[f"{mesh}_faces"]))
    target = gl.framebuffer(image, gl.depth_renderbuffer(image.size))
    target.use()

    def run() -> bytes:
        buffer.write(verts)
        target.clear()
        draw.render()
        return target.read(components=image.components, dtype=image.dtype)

    covered = np.frombuffer(run(), np.uint8).reshape(image.width * image.height, -1).any(axis=1)
    assert 0.05 < covered.mean() < 0.9, "the mesh is not in view"
    return run


def raster(mesh: str, side: int) -> Run:
    """Face and depth, with no barycentrics."""
    gl = context()
    program = gl.program(
        vertex_shader=f"#version 330\nin vec3 p; out float z; void main() {{ {PROJECT} }}",
        fragment_shader="""#version 330
            in float z; out vec2 result;
            void main() { result = vec2(gl_PrimitiveID + 1, z); }""",
    )
    return frames(gl, program, mesh, [], gl.texture((side, side), 2, dtype="f4"))


def phong_frame() -> Run:
    """With the 8-bit texture and image that OpenGL is fastest with, and given normals."""
    import trimesh

    gl = context()
    program = gl.program(
        vertex_shader=f"""#version 330
            in vec3 p, n; in vec2 t; out vec3 point, normal; out vec2 uv;
            void main() {{ float z; {PROJECT} point = p; normal = n; uv = t; }}""",
        fragment_shader=f"""#version 330
            in vec3 point, normal; in vec2 uv; out vec4 color; uniform sampler2D map;
            void main() {{
                vec3 n = normalize(normal), light = normalize(vec3(2, 2, 3) - point);
                vec3 eye = normalize(vec3(0, 0, {DISTANCE}) - point);
                float lit = max(dot(n, light), 0), gleam = pow(max(dot(eye, reflect(-light, n)), 0), 64);
                color = vec4((0.5 + 0.3 * lit) * texture(map, uv).rgb + 0.2 * gleam * sign(lit), 1);
            }}""",
    )
    texels = np.pad(DATA["texture"] * 255, ((0, 0), (0, 0), (0, 1))).astype(np.uint8)
    gl.texture(texels.shape[:2], 4, texels).use()
    normals = trimesh.Trimesh(DATA["cow_verts"], DATA["cow_faces"], process=False).vertex_normals
    attributes = [(gl.buffer(normals.astype(np.float32)), "3f", "n"), (gl.buffer(DATA["cow_uvs"]), "2f", "t")]
    return frames(gl, program, "cow", attributes, gl.texture((512, 512), 4))


PEERS: list[Peer] = [
    ("raster_cow", "llvmpipe", lambda: raster("cow", 512)),
    ("raster_bunny", "llvmpipe", lambda: raster("bunny", 512)),
    ("raster_dense", "llvmpipe", lambda: raster("dense", 1024)),
    ("raster_coarse", "llvmpipe", lambda: raster("coarse", 1024)),
    ("phong_frame", "llvmpipe", phong_frame),
]
