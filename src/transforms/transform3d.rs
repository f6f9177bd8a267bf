//! Batches of 4x4 transforms.

use std::array;

use glam::Mat4;

use super::rotation::Quaternion;
use super::rows::row_function;
use crate::array::{Array, Data, Param, axes, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Bool, Float, Outputs, Table, element_index};
use crate::math::{Real, Vector3};
use crate::structures::{BatchPoints, batch_points, batch_size};
use crate::{Device, Result};

/// A batch of transforms, as `[N, 4, 4]` matrices for row vectors. Each method appends a step, and a
/// batch of one serves a batch of any size.
///
/// ```
/// use ferro3d::transforms::Transform3d;
/// use ferro3d::{Array, Device};
///
/// let device = Device::cpu();
/// let transform = Transform3d::identity(&device)?.scale([2.0; 3])?.translate([1.0, 0.0, 0.0])?;
/// let moved = transform.transform_points(&Array::from_rows(&[[1.0, 2.0, 3.0]], &device)?)?;
/// assert_eq!(moved.to_vec::<f32>()?, [3.0, 4.0, 6.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// A method fails if an argument has the wrong shape or is on another device, if a plain number is not finite, or if
/// two batch sizes differ and neither is 1.
#[derive(Debug)]
pub struct Transform3d<A: Data = Array> {
    matrix: A,
}

/// The matrix of one elementary transform. A call gives only the inputs of that transform. The others read as zeros, so
/// the 3x3 part can be the sum of all kinds.
#[apply(differentiable!)]
fn transform_step(
    out: &mut Outputs,
    #[optional]
    #[param]
    scale: Table<Float, 3>,
    #[optional]
    #[param]
    translation: Table<Float, 3>,
    #[optional]
    #[param]
    rotation: Table<Float, 9>,
    #[optional]
    #[param]
    axis: Table<Float, 3>,
    #[optional]
    #[param]
    degrees: Table<Float, 1>,
    #[uniform] is_turn: Bool,
) {
    let [scale, translation, axis] = [scale, translation, axis].map(|table| table.row(element_index()));
    let rotation = rotation.row(element_index());
    // The angle is negated to transpose the rotation, which is for row vectors.
    let radians = degrees.at(element_index()) * -1f32.to_radians();
    let turned = Quaternion::from_axis_angle(Vector3::from(axis).normalized() * radians).to_matrix();
    let entry = |row: usize, column: usize| match (row, column) {
        (_, 3) => f32::from(row == 3).into(),
        (3, _) => translation[column],
        _ => {
            let scale = if row == column { scale[row] } else { 0.0.into() };
            turned[3 * row + column].keep_if(is_turn, 0.0) + rotation[3 * row + column] + scale
        }
    };
    out.store::<_, 16>("matrix", array::from_fn(|at| entry(at / 4, at % 4)));
}

/// The arguments with every input left out, which give a matrix of zeros but for its last entry.
fn empty_step<'a, A: Data>() -> TransformStepArgs<'a, A> {
    TransformStepArgs {
        scale: None,
        translation: None,
        rotation: None,
        axis: None,
        degrees: None,
        is_turn: false,
    }
}

/// Transforms each point and divides it by its homogeneous `w`, or transforms each normal by the inverse transpose.
#[apply(differentiable!)]
fn transform_points(
    out: &mut Outputs,
    points: BatchPoints,
    matrix: Table<Float, 16>,
    #[uniform] are_normals: Bool,
) {
    let (index, point) = points.get();
    let m = matrix.row(index);
    let [a, b, c, shift] = [0, 4, 8, 12].map(|at| Vector3::new(m[at], m[at + 1], m[at + 2]));
    let one = Float::from(1.0);
    let w = Vector3::new(m[3], m[7], m[11]).dot(point) + m[15];
    let moved = (Vector3::blend([a, b, c], point.to_array()) + shift) * one.div_or_zero(w);
    let cofactors = [b.cross(c), c.cross(a), a.cross(b)];
    let normal = Vector3::blend(cofactors, point.to_array()) * one.div_or_zero(a.dot(b.cross(c)));
    out.store("result", Vector3::select(are_normals, normal, moved).to_array());
}

row_function! {
    /// Inverts each matrix as its adjugate over its determinant. A singular matrix gives zeros.
    fn invert_4x4(matrix: [4, 4]) -> [4, 4] {
        let cofactor = |row: usize, column: usize| {
            let skip = |removed: usize, index: usize| index + usize::from(index >= removed);
            let minor_row = |r: usize| [0, 1, 2].map(|c| matrix[4 * skip(row, r) + skip(column, c)]);
            let [a, b, c] = [0, 1, 2].map(|r| Vector3::from(minor_row(r)));
            let minor = a.dot(b.cross(c));
            if (row + column).is_multiple_of(2) { minor } else { -minor }
        };

        // This is the Laplace expansion along the last column.
        let mut determinant = Float::from(0.0);
        for row in 0..4 {
            determinant = determinant + matrix[4 * row + 3] * cofactor(row, 3);
        }
        array::from_fn(|at| cofactor(at % 4, at / 4).div_or_zero(determinant))
    }
}

impl<A: Data> Transform3d<A> {
    /// One transform that changes nothing.
    pub fn identity(device: &Device) -> Result<Self> {
        Self::from_glam(&[Mat4::IDENTITY], device)
    }

    /// Wraps `[N, 4, 4]` matrices that have the translation in their last row.
    pub fn from_matrix(matrix: &A) -> Result<Self> {
        ensure_shape("matrix", matrix, axes!["N", 4, 4])?;
        Ok(Self { matrix: matrix.share() })
    }

    /// The transforms that do what these glam matrices do.
    pub fn from_glam(matrices: &[Mat4], device: &Device) -> Result<Self> {
        // The columns of a matrix for column vectors are the rows of the one for row vectors.
        let values: &[f32] = bytemuck::cast_slice(matrices);
        let matrix = Array::from_slice(values, &[matrices.len(), 4, 4], device)?;
        Self::from_matrix(&A::from_array(&matrix)?)
    }

    /// The glam matrices that do what these transforms do.
    pub fn to_glam(&self) -> Result<Vec<Mat4>> {
        Ok(self.matrix.as_array()?.values()?.chunks(16).map(Mat4::from_cols_slice).collect())
    }

    /// One batch of all the transforms in `batches`.
    pub fn stack(batches: &[Self]) -> Result<Self> {
        Self::from_matrix(&A::concat(&batches.iter().map(Self::matrix).collect::<Vec<_>>(), 0)?)
    }

    /// One transform of the batch.
    pub fn get(&self, index: usize) -> Result<Self> {
        ensure!(index < self.len(), "index", "{index} is outside a batch of {}", self.len());
        Self::from_matrix(&self.matrix.narrow(0, index, 1)?)
    }

    /// The matrices, as `[N, 4, 4]`.
    pub fn matrix(&self) -> &A {
        &self.matrix
    }

    /// The number of transforms.
    pub fn len(&self) -> usize {
        self.matrix.shape()[0]
    }

    /// Whether the batch has no transforms.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// These transforms, and then `next`.
    pub fn compose(&self, next: &Self) -> Result<Self> {
        let count = batch_size([("self", self.len()), ("next", next.len())])?;

        // The matrix product is a broadcast multiplication, summed over the inner axis.
        let left = self.matrix.reshape(&[self.len(), 4, 4, 1])?;
        let right = next.matrix.reshape(&[next.len(), 1, 4, 4])?;
        let terms = left.mul(&right)?;
        Self::from_matrix(&terms.sum_axis(2)?.reshape(&[count, 4, 4])?)
    }

    /// Appends a translation by `[x, y, z]`.
    pub fn translate(&self, translation: impl Into<Param<A>>) -> Result<Self> {
        let translation = &translation.into();
        // A turn by no angle supplies the identity.
        let step = TransformStepArgs { translation: Some(translation), is_turn: true, ..empty_step() };
        self.then(step, &[("translation", translation, &[3])])
    }

    /// Appends a scaling by `[x, y, z]`, or by one number along all three axes.
    pub fn scale(&self, scale: impl Into<Param<A>>) -> Result<Self> {
        let mut scale = scale.into();
        if scale.shape().iter().product::<usize>() == 1 {
            let factor = scale.on(&self.matrix.location()?)?.reshape(&[1])?;
            scale = Param::data(A::concat(&[&factor; 3], 0)?);
        }
        let scale = &scale;
        self.then(TransformStepArgs { scale: Some(scale), ..empty_step() }, &[("scale", scale, &[3])])
    }

    /// Appends a multiplication by a 3x3 matrix for row vectors.
    pub fn rotate(&self, rotation: impl Into<Param<A>>) -> Result<Self> {
        let rotation = &rotation.into();
        self.then(
            TransformStepArgs { rotation: Some(rotation), ..empty_step() },
            &[("rotation", rotation, &[3, 3])],
        )
    }

    /// Appends a rotation about `axis`, by the right-hand rule.
    pub fn rotate_axis_angle(&self, axis: impl Into<Param<A>>, degrees: impl Into<Param<A>>) -> Result<Self> {
        let axis = &axis.into();
        let degrees = &degrees.into();
        let step =
            TransformStepArgs { axis: Some(axis), degrees: Some(degrees), is_turn: true, ..empty_step() };
        self.then(step, &[("axis", axis, &[3]), ("degrees", degrees, &[])])
    }

    /// The transforms that undo these. One that cannot be undone gives a matrix of zeros.
    pub fn inverse(&self) -> Result<Self> {
        Self::from_matrix(&invert_4x4(&self.matrix)?)
    }

    /// Transforms `[N, P, 3]` points, or `[P, 3]` by every transform. The result is `[N, P, 3]`, or
    /// `[P, 3]` if that is what one transform was given.
    pub fn transform_points(&self, points: &A) -> Result<A> {
        self.apply(points, false)
    }

    /// Transforms normals by the inverse transpose, with the shapes of [`transform_points`](Self::transform_points). It
    /// does not normalize them again.
    pub fn transform_normals(&self, normals: &A) -> Result<A> {
        self.apply(normals, true)
    }

    fn apply(&self, points: &A, are_normals: bool) -> Result<A> {
        let device = self.matrix.location()?;
        let (batch, shape) = batch_points(points, &[("transforms", self.len())], &device)?;
        let is_flat = shape[0] == 1 && points.shape().len() == 2;
        let args = TransformPointsArgs { points: batch, matrix: &self.matrix, are_normals };
        args.call(&device, shape[0] * shape[1]).run(&shape[usize::from(is_flat)..])
    }

    /// Appends `step`. `fields` has the name, the value and the shape of one row for each of its inputs.
    fn then(&self, step: TransformStepArgs<'_, A>, fields: &[(&str, &Param<A>, &[usize])]) -> Result<Self> {
        let mut sizes = Vec::new();
        for (name, field, row) in fields {
            sizes.push((*name, field.batch_size(name, row)?));
        }
        // Checking against `self` here lets a mismatch name the caller's argument.
        batch_size([("self", self.len())].into_iter().chain(sizes.clone()))?;
        let count = batch_size(sizes)?;

        let call = step.call(&self.matrix.location()?, count);
        self.compose(&Self { matrix: call.run(&[count, 4, 4])? })
    }
}

impl<A: Data> Clone for Transform3d<A> {
    fn clone(&self) -> Self {
        Self { matrix: self.matrix.share() }
    }
}
