# shellcheck shell=bash disable=SC2154,SC2030,SC2031
# The checks of scripts/release-check.sh that use other people's compilers, drivers and systems.

# Debian's packages, unless they are installed.
needs() {
    dpkg -s "$@" >/dev/null 2>&1 || { apt-get update -qq && apt-get install -y -qq --no-install-recommends "$@"; }
}

start_wine() {
    needs wine wine64 g++-mingw-w64-x86-64-win32
    export WINEDEBUG=-all WINEPREFIX=$work/wine LANG=C.UTF-8
    [[ -d $WINEPREFIX ]] || wineboot --init 2>/dev/null
    x86_64-w64-mingw32-gcc -shared tests/wine/bcryptprimitives.c -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
}

# usage: cross TARGET COMMAND [ARGUMENTS...]. It builds the standard library too, so no target need be installed.
# RUSTC_BOOTSTRAP makes Cargo rebuild every macro crate, so these builds have a folder of their own.
cross() {
    local source
    source=$(scripts/fetch.sh "rust-src-$(rustc --version | cut -d ' ' -f 2)")
    RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$source/lib/rustlib/src/rust/library CARGO_INCREMENTAL=0 \
        cargo "$2" -Zbuild-std --target "$1" --target-dir "$target/emulated" --config profile.dev.opt-level=1 "${@:3}"
}

# The command line, built for this machine with the features of the tests, so that nothing is compiled twice.
native() (
    source scripts/env.sh
    cargo test --quiet --features torch,mpi --test suite --no-run
    "$target/debug/ferro3d" "$@"
)

# Draws some models with a command, and compares each picture with the one that this machine's CPU draws.
# The pictures stay in target/pictures, to be looked at.
draw_models() {
    local name=$1 device=$2 model picture models=(assets/knot.obj)
    [[ -z ${FERRO3D_MODELS:-} ]] || models+=("$FERRO3D_MODELS"/obj/{cow/cow,spider/spider,stanford-bunny}.obj)
    mkdir -p "$target/pictures"
    for model in "${models[@]}"; do
        picture=$target/pictures/$(basename "$model" .obj)
        native render "$model" --device cpu -o "$picture.png"
        "${@:3}" render "$model" --device "$device" -o "$picture-$name.png"
        PYTHONPATH=$(scripts/fetch.sh trimesh-5) python3 scripts/compare_pictures.py "$picture.png" "$picture-$name.png"
    done
}

# The suite under Khronos's validation layer, which also records the shaders that tests reach.
validated() (
    source scripts/env.sh
    needs chromium-common
    mkdir -p "$work/layer" "$work/shaders"
    # Chromium's build of the layer is the one that finds races in workgroup memory.
    cat >"$work/layer/validation.json" <<'END'
{"file_format_version": "1.2.0", "layer": {"name": "VK_LAYER_KHRONOS_validation", "type": "GLOBAL", "description": "Validation",
 "library_path": "/usr/lib/chromium/libVkLayer_khronos_validation.so", "api_version": "1.4.0", "implementation_version": "1"}}
END
    export VK_LAYER_PATH=$work/layer VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation VK_LOADER_DEBUG=layer
    native doctor 2>&1 | grep -c 'Insert instance layer.*VK_LAYER_KHRONOS_validation' >/dev/null
    unset VK_LOADER_DEBUG
    # naga gives workgroup and local types a layout, which wgpu's own tests mute too.
    export VK_LAYER_MESSAGE_ID_FILTER=VUID-StandaloneSpirv-None-10684 VK_LAYER_REPORT_FLAGS=error
    export FERRO3D_SHADERS=$work/shaders FERRO3D_REQUIRE=wgpu FERRO3D_ONLY=wgpu
    run_validated() {
        {
            cargo test --features torch,mpi --test suite -- "$@" ::wgpu &&
                cargo test --features torch,mpi --test reference
        } 2>&1 | tee "$work/validation.log" | grep '^test result'
        if grep -A 3 'Validation Error' "$work/validation.log"; then return 1; fi
    }
    VK_LAYER_VALIDATE_SYNC=1 run_validated
    # Instrumented shaders are too slow for the largest inputs.
    FERRO3D_TREES=1 VK_LAYER_GPUAV_ENABLE=1 VK_LAYER_GPUAV_SHARED_MEMORY_DATA_RACE=1 \
        run_validated --skip larger_than_one_binding --skip 4096 --skip million --skip in_parts
)

# The compilers that CI does not run.
compilers() (
    source scripts/env.sh
    start_wine
    mkdir -p "$work/shaders"
    FERRO3D_SHADERS=$work/shaders cargo test --quiet --features torch,mpi --lib every_shader
    export FERRO3D_DIRECTX_JUDGE=$work/directx.exe
    x86_64-w64-mingw32-g++ -std=c++17 -static tests/shader-judges/directx.cpp -o "$FERRO3D_DIRECTX_JUDGE"
    python3 scripts/judge_shaders.py "$work/shaders" spirv-val metal tint dxc fxc
)

shaders() {
    validated
    compilers
}

swiftshader() (
    source scripts/env.sh
    needs chromium-common
    draw_models swiftshader wgpu env VK_DRIVER_FILES="$FERRO3D_SWIFTSHADER" "$target/debug/ferro3d"
)

windows() (
    local triple=x86_64-pc-windows-gnu
    local binary=$target/emulated/$triple/debug/ferro3d.exe
    needs xvfb
    start_wine
    # Wine reaches Vulkan only through a display, and makes DirectX 12 out of Vulkan.
    Xvfb -displayfd 3 -nolisten tcp 3>"$work/display" &
    trap 'kill $!' EXIT
    until [[ -s $work/display ]]; do sleep 0.1; done
    DISPLAY=:$(<"$work/display")
    VK_ICD_FILENAMES=$(echo "$(scripts/fetch.sh lavapipe-26)"/share/vulkan/icd.d/lvp_icd.*.json)
    export DISPLAY VK_ICD_FILENAMES XDG_RUNTIME_DIR=$work CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine FERRO3D_REQUIRE=wgpu
    wineserver --kill --wait || true

    WGPU_BACKEND=vulkan cross $triple test --no-fail-fast --lib --test suite --test reference -- --skip ::wgpu --skip every_shader
    # Wine's own FXC is a stub, so that adapter must be refused when it opens.
    wine "$binary" doctor | grep 'wgpu:0 .*unavailable.*cannot run a kernel' | cut -c 1-200

    cp "$(scripts/fetch.sh webgpu-0.6)/dist/win32-x64/d3dcompiler_47.dll" "$WINEPREFIX/drive_c/windows/system32"
    export WINEDLLOVERRIDES=d3dcompiler_47=n
    # Wine's DirectX finds no adapter if WGPU_BACKEND leaves Vulkan out. With both, it is the first.
    wine "$binary" doctor | grep 'wgpu:0 .*ok.*Dx12' | cut -c 1-200
    FERRO3D_ONLY=wgpu cross $triple test --test reference
    draw_models windows-dx12 wgpu wine "$binary"
    WGPU_BACKEND=vulkan draw_models windows-vulkan wgpu wine "$binary"
    draw_models windows cpu wine "$binary"
)

arm() (
    local triple=aarch64-unknown-linux-gnu emulator='qemu-aarch64 -L /usr/aarch64-linux-gnu'
    needs gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=$emulator FERRO3D_BINARY=$work/ferro3d-arm
    printf '#!/bin/sh\nexec %s "%s" "$@"\n' "$emulator" "$target/emulated/$triple/debug/ferro3d" >"$FERRO3D_BINARY"
    chmod +x "$FERRO3D_BINARY"
    # The emulator neither starts Arm programs from within one, nor passes on a cap on memory.
    cross $triple test --no-fail-fast --lib --test suite --test reference -- --skip every_shader --skip processes::
    draw_models arm cpu "$FERRO3D_BINARY"
)
