fn main() {
    let lib = std::env::var("DEP_FERRO3D_LIBTORCH_LIB").expect("ferro3d's torch feature");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{lib}");
}
