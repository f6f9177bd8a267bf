//! Tests that could hang or abort, each in a process of its own: busy thread pools, forks and caps on memory.

use std::io::Write;
use std::process::Command;
use std::sync::mpsc::sync_channel;

use ferro3d::sparse::Kernel;
use ferro3d::*;
use rayon::prelude::*;

use crate::training::{convolve_with_new_kernel, line_of_voxels};
use crate::{Outcome, harness};

/// A test that has not ended by then is taken to hang.
const MOST_SECONDS: u32 = 240;

/// Starts the running test again in a new process, and runs `test` there.
fn alone(test: impl FnOnce() -> Outcome) -> Outcome {
    if std::env::var_os("FERRO3D_ALONE").is_some() {
        start_alarm();
        return test();
    }
    let mut command = Command::new(std::env::current_exe()?);
    let output = command.args(["--exact", harness::current_test()]).env("FERRO3D_ALONE", "1").output()?;
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && out.contains("1 passed"), "{}\n{out}{err}", output.status);
    Ok(())
}

fn start_alarm() {
    // SAFETY: it only starts a timer, whose signal ends this process.
    unsafe { libc::alarm(MOST_SECONDS) };
}

/// Lets this process map so much more memory than it has now.
fn cap_memory(megabytes: u64) -> Outcome {
    // Each worker maps a stack and a heap when it starts.
    rayon::broadcast(|_| std::hint::black_box(vec![1u8; 100]));
    let status = std::fs::read_to_string("/proc/self/status")?;
    let size = status.lines().find_map(|line| line.strip_prefix("VmSize:")).ok_or("no VmSize")?;
    let bytes = (size.trim_end_matches("kB").trim().parse::<u64>()? << 10) + (megabytes << 20);
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
    // SAFETY: the pointer is to a valid limit, which is only read.
    let status = unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) };
    assert_eq!(status, 0);
    Ok(())
}

/// Goes through formulas, sorts, trees, the rasterizer and copies, each large enough to be shared out.
fn busy_ops() -> Result<f32> {
    let (cpu, rng) = (&Device::cpu(), &mut Rng::new(0));
    let mesh = torus(0.3, 0.9, 60, 180, cpu)?;
    let mesh = mesh.with_verts(&mesh.verts_packed().tracked())?;
    let points = sample_points_from_meshes(&mesh, 40_000, rng)?;
    let voxels = sparse::Voxelization::from_points(&points, 0.02)?
        .merge(points.points_packed(), sparse::Pooling::Sum)?;
    let parts = [
        chamfer_distance(&points, mesh.verts_packed())?,
        mesh_normal_consistency(&mesh)?,
        sample_farthest_points(&points, 20)?.points.narrow(2, 1, 2)?,
        SilhouetteRenderer::new(64).render(&mesh, &Cameras::orbit(3.0, 30.0, 0.0, cpu)?)?,
        voxels.convolve(&Kernel::cube(3), &rng.normal(&[27, 3, 2], cpu)?, None)?.features().clone(),
    ];
    let loss = parts.iter().try_fold(Array::zeros(&[], cpu)?, |loss, part| loss.add(&part.mean()?))?;
    loss.backward()?.of(mesh.verts_packed())?.abs()?.sum()?.item()
}

#[apply(host_test!)]
fn ops_finish_beside_a_loader_that_fills_the_pool() -> Outcome {
    alone(|| {
        let want = busy_ops()?;
        let (sender, batches) = sync_channel(2);
        std::thread::spawn(move || (0..1000).into_par_iter().try_for_each(|batch| sender.send(batch)));
        for _ in batches.iter().take(3) {
            assert_eq!(busy_ops()?, want);
        }
        Ok(())
    })
}

#[apply(host_test!)]
fn ops_work_in_a_child_that_is_forked_after_first_use() -> Outcome {
    alone(|| {
        let (want, mut status) = (busy_ops()?, -1);
        // SAFETY: the child runs only the library, as a loader's worker does, and leaves without unwinding.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                start_alarm();
                libc::_exit(i32::from(busy_ops().ok() != Some(want)));
            }
            assert_eq!(libc::waitpid(child, &mut status, 0), child);
        }
        assert_eq!(status, 0);
        Ok(())
    })
}

#[apply(host_test!)]
fn results_have_the_same_bits_at_any_thread_count() -> Outcome {
    let on_threads = |threads| {
        Outcome::Ok(rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(busy_ops)?)
    };
    assert_eq!([on_threads(2)?, on_threads(7)?], [on_threads(1)?; 2]);
    Ok(())
}

#[apply(host_test!)]
fn an_uneven_batch_takes_the_memory_of_its_packed_size() -> Outcome {
    alone(|| {
        let cpu = &Device::cpu();
        let meshes =
            join_meshes_as_batch(&[torus(0.3, 0.9, 200, 500, cpu)?, ico_sphere(0, cpu)?.extend(1000)?])?;
        let meshes = meshes.with_verts(&meshes.verts_packed().tracked())?;
        let clouds = Pointclouds::from_packed(meshes.verts_packed(), &meshes.num_verts_per_mesh())?;
        let moved = clouds.scale(1.1)?;
        // One padded float for each vertex would take 400 MB.
        cap_memory(300)?;
        let losses = [
            chamfer_distance(&clouds, &moved)?,
            hausdorff_distance(&clouds, &moved)?,
            point_mesh_face_distance(&meshes, &moved)?,
            point_mesh_edge_distance(&meshes, &moved)?,
            mesh_edge_loss(&meshes)?,
            mesh_laplacian_smoothing(&meshes, LaplacianMethod::Cot)?,
            mesh_normal_consistency(&meshes)?,
            meshes.bounding_boxes()?,
            corresponding_points_alignment(&clouds, &moved, None)?.translation,
        ];
        f_score(&clouds, &moved, 0.1)?;
        losses.iter().try_for_each(|loss| loss.sum()?.backward().map(drop))?;
        Ok(())
    })
}

#[apply(host_test!)]
fn new_kernels_on_kept_coordinates_take_flat_memory() -> Outcome {
    alone(|| {
        let voxels = line_of_voxels(65_000, &Device::cpu())?;
        cap_memory(200)?;
        // Each kernel map is 2 MB.
        Ok((0..300).try_for_each(|step| convolve_with_new_kernel(&voxels, step))?)
    })
}

/// Files that each take more than a gigabyte once they are read.
fn write_large_files(folder: &std::path::Path) -> Outcome {
    let others = String::from_iter((3..62).map(|index| format!("property float p{index}\n")));
    let positions = "property float x\nproperty float y\nproperty float z\n";
    let header = format!(
        "ply\nformat binary_little_endian 1.0\nelement vertex 2000000\n{positions}{others}end_header\n"
    );
    let mut file = std::fs::File::create(folder.join("splats.ply"))?;
    file.write_all(header.as_bytes())?;
    file.set_len(header.len() as u64 + 2_000_000 * 62 * 4)?;

    // Each polygon of 1,000 corners becomes 998 triangles, with their texture coordinates.
    let polygon = format!("f{}\n", " 1/1".repeat(1000));
    std::fs::write(folder.join("fans.obj"), "v 0 0 0\nvt 0 0\n".to_owned() + &polygon.repeat(30_000))?;
    let nodes = Vec::from_iter((0..1000).map(|_| serde_json::json!({"mesh": 0})));
    let placed = serde_json::json!({
        "asset": {"version": "2.0"},
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 150_000, "type": "VEC3"}],
        "bufferViews": [{"buffer": 0, "byteLength": 1_800_000}],
        "buffers": [{"uri": "placed.bin", "byteLength": 1_800_000}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "nodes": nodes,
        "scenes": [{"nodes": Vec::from_iter(0..1000)}],
    });
    std::fs::write(folder.join("placed.bin"), vec![0; 1_800_000])?;
    std::fs::write(folder.join("placed.gltf"), placed.to_string())?;

    image::GrayImage::new(16_384, 16_384).save(folder.join("map.png"))?;
    std::fs::write(folder.join("a.mtl"), "newmtl a\nmap_Kd map.png\n")?;
    Ok(std::fs::write(
        folder.join("a.obj"),
        "mtllib a.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n",
    )?)
}

#[apply(host_test!)]
fn work_beyond_a_cap_on_memory_is_refused() -> Outcome {
    alone(|| {
        let (cpu, rng, folder) = (&Device::cpu(), &mut Rng::new(0), tempfile::tempdir()?);
        write_large_files(folder.path())?;
        let (points, noise) =
            (rng.uniform::<Array>(&[100_000, 3], cpu)?, rng.uniform::<Array>(&[1, 280, 280, 280], cpu)?);
        let (sphere, voxels) = (ico_sphere(0, cpu)?, line_of_voxels(200_000, cpu)?);
        let wide = Kernel::cube(1001).generative();
        let jobs: [(&str, &dyn Fn() -> Result<()>); 17] = [
            ("a texture", &|| io::load(folder.path().join("a.obj"), cpu).map(drop)),
            ("an image", &|| io::load_image(folder.path().join("map.png"), cpu).map(drop)),
            ("properties", &|| io::load(folder.path().join("splats.ply"), cpu).map(drop)),
            ("polygons", &|| io::load(folder.path().join("fans.obj"), cpu).map(drop)),
            ("instances", &|| io::load(folder.path().join("placed.gltf"), cpu).map(drop)),
            ("subdivision", &|| {
                (0..12)
                    .try_fold(sphere.clone(), |mesh, _| SubdivideMeshes::new(&mesh)?.apply(&mesh))
                    .map(drop)
            }),
            ("hinges", &|| {
                mesh_normal_consistency(&Meshes::from_triangles([[0.0; 3]], &[[0; 3]; 12_000], cpu)?)
                    .map(drop)
            }),
            ("meshes", &|| sphere.extend(20_000_000).map(drop)),
            ("clouds", &|| Pointclouds::new(&points)?.extend(5000).map(drop)),
            ("neighbours", &|| knn_points(&points, &points, 20_000).map(drop)),
            ("layers", &|| {
                rasterize_meshes(&sphere, &RasterizationSettings::new(256).with_faces_per_pixel(9000))
                    .map(drop)
            }),
            ("samples", &|| sample_points_from_meshes(&sphere, 500_000_000, &mut Rng::new(0)).map(drop)),
            ("new voxels", &|| voxels.convolve(&wide, &Array::zeros(&[1001, 1, 1], cpu)?, None).map(drop)),
            ("marching cubes", &|| marching_cubes(&noise, 0.5).map(drop)),
            ("cubify", &|| cubify(&noise, 0.5).map(drop)),
            ("a torus", &|| torus(0.3, 0.9, 7000, 7000, cpu).map(drop)),
            ("a sphere", &|| ico_sphere(11, cpu).map(drop)),
        ];
        cap_memory(700)?;
        for (name, job) in jobs {
            // An abort leaves no other trace of the case.
            eprintln!("{name}");
            let outcome = job();
            assert!(matches!(outcome, Err(Error::OutOfMemory { .. })), "{name}: {outcome:?}");
            cpu.release_cached_memory();
        }
        assert!(busy_ops()? > 0.0);
        Ok(())
    })
}
