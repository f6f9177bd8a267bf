name: build

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # What a user's machine does: nothing is installed but Rust and, on Linux, a Vulkan driver.
  # A back end in `require` fails the job if it is absent. The others show as skipped.
  platforms:
    strategy:
      fail-fast: false
      matrix:
        include:
          # Lavapipe, from conda-forge, as Ubuntu's may stop long loops.
          - { os: ubuntu-24.04, require: "cpu,wgpu" }
          - { os: ubuntu-24.04-arm, require: cpu }
          # Metal, on the runner's virtual GPU.
          - { os: macos-15, require: "cpu,wgpu" }
          # DirectX 12, on Microsoft's software adapter WARP.
          - { os: windows-2025, require: "cpu,wgpu" }
    runs-on: ${{ matrix.os }}
    env:
      FERRO3D_REQUIRE: ${{ matrix.require }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - if: matrix.os == 'ubuntu-24.04'
        uses: mamba-org/setup-micromamba@v2
      - if: matrix.os == 'ubuntu-24.04'
        run: |
          sudo apt-get update && sudo apt-get install -y libvulkan1
          driver=$(scripts/fetch.sh lavapipe-26)
          echo "VK_DRIVER_FILES=$driver/share/vulkan/icd.d/lvp_icd.x86_64.json" >>"$GITHUB_ENV"
      - run: cargo run --locked -- render assets/knot.obj -o knot.png
      - run: cargo run --locked -- doctor
      - run: cargo test --locked

  # One wheel for each platform serves every Python from 3.10 on, and every torch from 2.0 on.
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: "1.95"
          manylinux: "2_28"
          args: --release --locked --manifest-path python/Cargo.toml --out dist
      - run: pip install dist/*.whl
      - run: python -m ferro3d doctor
      - run: python -c 'import ferro3d; assert ferro3d.picture("assets/knot.obj", 64, device="cpu")[..., 3].any()'
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist
