//! Rotations and transforms.

use ferro3d::transforms::*;
use ferro3d::{Data, Result};

use crate::Outcome;
use crate::case::{Args, Inputs, Outputs};

const CONVENTIONS: [&str; 12] =
    ["XYX", "XYZ", "XZX", "XZY", "YXY", "YXZ", "YZX", "YZY", "ZXY", "ZXZ", "ZYX", "ZYZ"];

pub fn run<A: Data>(op: &str, t: &Inputs<'_, A>) -> Outcome<Option<Outputs<A>>> {
    let each_convention = |convert: fn(&A, &str) -> Result<A>, input| -> Outcome<_> {
        CONVENTIONS
            .into_iter()
            .map(|name| Ok((name, convert(t.get(input)?, name)?)))
            .collect::<Outcome<_>>()
            .map(Some)
    };
    let result = match op {
        "quaternion_to_matrix" => quaternion_to_matrix(t.get("quaternions")?),
        "quaternion_to_axis_angle" => quaternion_to_axis_angle(t.get("quaternions")?),
        "standardize_quaternion" => standardize_quaternion(t.get("quaternions")?),
        "axis_angle_to_matrix" => axis_angle_to_matrix(t.get("axis_angle")?),
        "axis_angle_to_quaternion" => axis_angle_to_quaternion(t.get("axis_angle")?),
        "rotation_6d_to_matrix" => rotation_6d_to_matrix(t.get("d6")?),
        "matrix_to_rotation_6d" => matrix_to_rotation_6d(t.get("matrix")?),
        "matrix_to_quaternion" => matrix_to_quaternion(t.get("matrix")?),
        "matrix_to_axis_angle" => matrix_to_axis_angle(t.get("matrix")?),
        "quaternion_raw_multiply" => quaternion_raw_multiply(t.get("a")?, t.get("b")?),
        "quaternion_multiply" => quaternion_multiply(t.get("a")?, t.get("b")?),
        "quaternion_invert" => quaternion_invert(t.get("quaternion")?),
        "quaternion_apply" => quaternion_apply(t.get("quaternion")?, t.get("point")?),
        "so3_exp_map" => so3_exp_map(t.get("log_rot")?),
        "so3_log_map" => so3_log_map(t.get("R")?),
        "so3_rotation_angle" => so3_rotation_angle(t.get("R")?),
        "so3_relative_angle" => so3_relative_angle(t.get("R1")?, t.get("R2")?),
        "se3_exp_map" => se3_exp_map(t.get("log_transform")?),
        "se3_log_map" => se3_log_map(t.get("transform")?),
        "exp_log_round_trip" => {
            type Map<A> = fn(&A) -> Result<A>;
            let groups: [(&str, [Map<A>; 2]); 2] =
                [("so3", [so3_exp_map, so3_log_map]), ("se3", [se3_exp_map, se3_log_map])];
            let [exp, log] = t.args.choose("group", &groups)?;
            log(&exp(t.get("a")?)?.matmul(&exp(t.get("b")?)?)?)
        }
        "euler_angles_to_matrix" => return each_convention(euler_angles_to_matrix, "euler_angles"),
        "matrix_to_euler_angles" => return each_convention(matrix_to_euler_angles, "matrix"),
        "transform3d" => return transform3d(t).map(Some),
        _ => return Ok(None),
    };
    Ok(Some(vec![("result", result?)]))
}

fn transform3d<A: Data>(t: &Inputs<'_, A>) -> Outcome<Outputs<A>> {
    let transform = match t.optional("matrix") {
        Some(matrix) => Transform3d::from_matrix(matrix)?,
        None => {
            let axis = t
                .args
                .choose("axis", &[("X", [1.0, 0.0, 0.0]), ("Y", [0.0, 1.0, 0.0]), ("Z", [0.0, 0.0, 1.0])])?;
            let scaled = Transform3d::identity(t.device)?.scale(t.get("scale")?)?;
            scaled
                .rotate(t.get("R")?)?
                .translate(t.get("translation")?)?
                .rotate_axis_angle(axis, t.get("angle")?)?
        }
    };
    let mut outputs = vec![
        ("matrix", transform.matrix().share()),
        ("inverse", transform.inverse()?.matrix().share()),
        ("points", transform.transform_points(t.get("points")?)?),
    ];
    if let Some(normals) = t.optional("normals") {
        outputs.push(("normals", transform.transform_normals(normals)?));
    }
    Ok(outputs)
}
