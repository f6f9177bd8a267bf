# shellcheck shell=bash
# Source this from bash for a shell in which every back end can be tested. It fetches libtorch, NVRTC
# and lavapipe into a cache (FERRO3D_CACHE), and builds the CUDA stand-in if there is no NVIDIA driver.

ferro3d_add_libraries() {
    [[ :${LD_LIBRARY_PATH:-}: == *":$1:"* ]] || export LD_LIBRARY_PATH=$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# Lavapipe behind tests/vulkan-shim.cpp, with which tests imitate other adapters.
ferro3d_build_vulkan_shim() {
    local source=$1/tests/vulkan-shim.cpp folder=${CARGO_TARGET_DIR:-$1/target}/vulkan-shim
    export REAL_VULKAN_DRIVER=$2/lib/libvulkan_lvp.so FERRO3D_VULKAN_SHIM=$folder/shim.json
    [[ $source -nt $folder/shim.so ]] || return 0
    mkdir -p "$folder"
    echo '{"file_format_version": "1.0.0", "ICD": {"library_path": "./shim.so", "api_version": "1.3.0"}}' >"$FERRO3D_VULKAN_SHIM"
    "${CXX:-c++}" -std=c++17 -shared -fPIC -Wl,-Bsymbolic "$source" -o "$folder/shim.so"
}

ferro3d_environment() {
    local root folder
    root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

    if [[ -z ${LIBTORCH:-} ]]; then
        folder=$("$root/scripts/fetch.sh" libtorch-2.15) || return
        export LIBTORCH=$folder/torch
    fi
    # The features that tests are built with.
    export FERRO3D_FEATURES=torch
    ! command -v mpicc >/dev/null || FERRO3D_FEATURES=torch,mpi
    # Idle OpenMP threads of libtorch would otherwise spin on the cores that our kernels need.
    export OMP_WAIT_POLICY=${OMP_WAIT_POLICY:-PASSIVE}
    [[ $(uname) == Linux ]] || return 0

    FERRO3D_CUDA_TOOLS=$("$root/scripts/fetch.sh" cuda-tools-2) || return
    export FERRO3D_CUDA_TOOLS

    # Mesa complains on every start without this.
    export XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-${TMPDIR:-/tmp}}
    # Set VK_DRIVER_FILES yourself to test another Vulkan driver.
    if [[ -z ${VK_DRIVER_FILES:-}${VK_ICD_FILENAMES:-} ]] && command -v micromamba >/dev/null; then
        folder=$("$root/scripts/fetch.sh" lavapipe-26) || return
        VK_DRIVER_FILES=$(echo "$folder"/share/vulkan/icd.d/lvp_icd.*.json)
        export VK_DRIVER_FILES
        ferro3d_build_vulkan_shim "$root" "$folder" || return
        if [[ $(/sbin/ldconfig -p) != *libvulkan.so.1* ]]; then
            folder=$("$root/scripts/fetch.sh" vulkan-loader-1) || return
            ferro3d_add_libraries "$folder/alone"
        fi
    fi

    # A second Vulkan driver, from Debian's chromium-common.
    export FERRO3D_SWIFTSHADER=${FERRO3D_SWIFTSHADER:-/usr/lib/chromium/vk_swiftshader_icd.json}

    if ! nvidia-smi -L >/dev/null 2>&1; then
        folder=${CARGO_TARGET_DIR:-$root/target}/cuda-standin
        "$root/tests/cuda-standin/build.sh" "$folder" || return
        ferro3d_add_libraries "$folder"
    fi
}

ferro3d_environment
