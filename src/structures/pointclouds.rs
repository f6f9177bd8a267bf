//! A batch of point clouds.

use super::Ragged;
use super::bounds::bounding_boxes;
use crate::array::{Array, Axis, Data, Mirrored, Param, axes, ensure_shape, ensure_unresized, gather_rows};
use crate::error::ensure;
use crate::{Device, Error, Result};

/// A batch of 3D point clouds, which may differ in size or be empty, with optional normals and
/// features. Its list, packed and padded forms are those of [`Meshes`](super::Meshes).
///
/// ```
/// use ferro3d::{Array, Device, Pointclouds};
///
/// let points = Array::zeros(&[5, 3], &Device::cpu())?;
/// let clouds = Pointclouds::from_packed(&points, &[2, 3])?;
/// assert_eq!(clouds.points_padded()?.shape(), [2, 3, 3]);
/// assert_eq!(clouds.packed_to_cloud_idx()?.to_vec::<i32>()?, [0, 0, 1, 1, 1]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Debug)]
pub struct Pointclouds<A: Data = Array> {
    points: A,
    normals: Option<A>,
    features: Option<A>,
    layout: Ragged,
    device: Device,
}

impl Pointclouds {
    /// These clouds on `device`. Gradients flow back.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        self.map_data(self.layout.clone(), |array| array.to_device(device))
    }
}

impl<A: Data> Pointclouds<A> {
    /// One cloud from `points [P, 3]`.
    ///
    /// Like the other constructors, it checks that points are finite, which makes the host wait for
    /// the device. In a training loop, use [`with_points`](Self::with_points).
    ///
    /// # Errors
    ///
    /// Fails if `points` have another shape, or are not finite floats.
    pub fn new(points: &A) -> Result<Self> {
        let [rows, _] = ensure_shape("points", points, axes!["P", 3])?;
        Self::from_packed(points, &[rows])
    }

    /// A batch from one `[P, 3]` array per cloud.
    ///
    /// # Errors
    ///
    /// Fails as [`new`](Self::new) does, and if the arrays are on different devices.
    pub fn from_list(points: &[A]) -> Result<Self> {
        let (layout, points) = Ragged::pack("points", points, 3)?;
        Self::checked(points, layout)
    }

    /// A batch from `points [ΣP, 3]` and the size of each cloud.
    ///
    /// # Errors
    ///
    /// Fails as [`new`](Self::new) does, and if the sizes do not add up to the number of points.
    pub fn from_packed(points: &A, num_points: &[usize]) -> Result<Self> {
        let [rows, _] = ensure_shape("points", points, axes!["P", 3])?;
        Self::checked(points.share(), Ragged::of_packed("num_points", num_points, rows)?)
    }

    /// A batch from `points [N, P, 3]`. Without `num_points`, every cloud has all `P` points.
    ///
    /// # Errors
    ///
    /// Fails as [`new`](Self::new) does, and unless `num_points` has `N` sizes of at most `P`.
    pub fn from_padded(points: &A, num_points: Option<&[usize]>) -> Result<Self> {
        let [batch, width, _] = ensure_shape("points", points, axes!["N", "P", 3])?;
        let layout = Ragged::of_padded("num_points", num_points, batch, width)?;
        Self::checked(layout.unpad(points, &points.location()?)?, layout)
    }

    /// As [`Self::assemble`], after checking that the points are finite.
    fn checked(points: A, layout: Ragged) -> Result<Self> {
        layout.ensure_finite("points", &points.as_array()?)?;
        Self::assemble(points, layout)
    }

    /// Wraps packed points that the caller knows to fit `layout`.
    pub(crate) fn assemble(points: A, layout: Ragged) -> Result<Self> {
        Ok(Self { device: points.location()?, points, normals: None, features: None, layout })
    }

    /// The same clouds with new points, packed `[ΣP, 3]` or padded `[N, max P, 3]`. It reads no value, so it does
    /// not check that the points are finite. Normals and features stay as they are.
    ///
    /// # Errors
    ///
    /// Fails if `points` have another shape, or are on another device.
    pub fn with_points(&self, points: &A) -> Result<Self> {
        Ok(Self { points: self.packed("points", points, 3)?, ..self.clone() })
    }

    /// The same clouds with normals, packed `[ΣP, 3]` or padded `[N, max P, 3]`.
    pub fn with_normals(&self, normals: &A) -> Result<Self> {
        Ok(Self { normals: Some(self.packed("normals", normals, 3)?), ..self.clone() })
    }

    /// The same clouds with features such as colours, packed `[ΣP, C]` or padded `[N, max P, C]`.
    pub fn with_features(&self, features: &A) -> Result<Self> {
        Ok(Self { features: Some(self.packed("features", features, "C")?), ..self.clone() })
    }

    /// Moves the points by `[ΣP, 3]` offsets, or all by one.
    pub fn offset(&self, offsets: impl Into<Param<A>>) -> Result<Self> {
        self.with_points(&self.layout.offset(self.checked_points()?, &offsets.into(), &self.device)?)
    }

    /// Scales the points about the origin by `[N]` factors, or all by one.
    pub fn scale(&self, scale: impl Into<Param<A>>) -> Result<Self> {
        self.with_points(&self.layout.scale(self.checked_points()?, &scale.into(), &self.device)?)
    }

    /// A copy of these clouds that holds the other kind of [`Data`]. Gradients do not flow back through it.
    pub fn convert<B: Data>(&self) -> Result<Pointclouds<B>> {
        self.map_data(self.layout.clone(), |data| B::from_array(&data.to_array()?))
    }

    /// The number of clouds.
    pub fn len(&self) -> usize {
        self.layout.len()
    }

    /// Whether the batch has no clouds.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that holds the points.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The number of points of each cloud.
    pub fn num_points_per_cloud(&self) -> Vec<usize> {
        self.layout.lens().collect()
    }

    /// `[ΣP, 3]`: the points of all clouds, one cloud after another.
    pub fn points_packed(&self) -> &A {
        &self.points
    }

    /// `[ΣP, 3]`, if there are normals.
    pub fn normals_packed(&self) -> Option<&A> {
        self.normals.as_ref()
    }

    /// `[ΣP, C]`, if there are features.
    pub fn features_packed(&self) -> Option<&A> {
        self.features.as_ref()
    }

    /// `[N, max P, 3]`, padded with 0.
    pub fn points_padded(&self) -> Result<A> {
        self.layout.pad(self.checked_points()?, &self.device)
    }

    /// `[N, max P, 3]`, padded with 0, if there are normals.
    pub fn normals_padded(&self) -> Result<Option<A>> {
        let Some(normals) = &self.unresized()?.normals else { return Ok(None) };
        Ok(Some(self.layout.pad(normals, &self.device)?))
    }

    /// `[N, max P, C]`, padded with 0, if there are features.
    pub fn features_padded(&self) -> Result<Option<A>> {
        let Some(features) = &self.unresized()?.features else { return Ok(None) };
        Ok(Some(self.layout.pad(features, &self.device)?))
    }

    /// One `[P, 3]` array per cloud.
    pub fn points_list(&self) -> Result<Vec<A>> {
        self.layout.split(self.checked_points()?)
    }

    /// One `[P, 3]` array per cloud, if there are normals.
    pub fn normals_list(&self) -> Result<Option<Vec<A>>> {
        let Some(normals) = &self.unresized()?.normals else { return Ok(None) };
        Ok(Some(self.layout.split(normals)?))
    }

    /// One `[P, C]` array per cloud, if there are features.
    pub fn features_list(&self) -> Result<Option<Vec<A>>> {
        let Some(features) = &self.unresized()?.features else { return Ok(None) };
        Ok(Some(self.layout.split(features)?))
    }

    /// `[ΣP]`: the cloud of each packed point.
    pub fn packed_to_cloud_idx(&self) -> Result<A> {
        self.export(self.layout.owners()?)
    }

    /// `[N]`: the first packed point of each cloud.
    pub fn cloud_to_packed_first_idx(&self) -> Result<A> {
        self.export(self.layout.starts()?)
    }

    /// `[ΣP]`: the row of each packed point in the padded points, flattened to `[N * max P, 3]`.
    pub fn padded_to_packed_idx(&self) -> Result<A> {
        self.export(self.layout.padded_places()?)
    }

    /// `[N, 3, 2]`: each cloud's least and greatest coordinate along each axis, or zeros if it is empty.
    pub fn bounding_boxes(&self) -> Result<A> {
        bounding_boxes(self.checked_points()?, &self.layout, &self.device)
    }

    /// One cloud of the batch, as a batch of one.
    pub fn get(&self, index: usize) -> Result<Self> {
        self.select(&[index])
    }

    /// The clouds at `indices`, in that order. An index may repeat.
    ///
    /// # Errors
    ///
    /// Fails if an index is outside the batch.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        let (layout, rows) = self.layout.select(indices)?;
        self.with_rows(layout, &rows)
    }

    /// Clouds of this layout, which are made of the packed points that `rows` names.
    pub(crate) fn with_rows(&self, layout: Ragged, rows: &Mirrored) -> Result<Self> {
        self.map_data(layout, |data| gather_rows(data, &rows.on(&self.device)?))
    }

    /// A batch in which each cloud is repeated `times` times in a row.
    pub fn extend(&self, times: usize) -> Result<Self> {
        self.select(&self.layout.repeated(times)?)
    }

    /// Cuts the batch into consecutive batches of these sizes.
    ///
    /// # Errors
    ///
    /// Fails if the sizes do not add up to the number of clouds.
    pub fn split(&self, sizes: &[usize]) -> Result<Vec<Self>> {
        let layouts = self.unresized()?.layout.groups(sizes)?;
        let counts = Vec::from_iter(layouts.iter().map(Ragged::total));

        // Absent normals or features give no parts, so each batch then gets `None`.
        let parts_of = |data: &Option<A>| match data {
            Some(data) => data.parted(&counts),
            None => Ok(Vec::new()),
        };
        let mut normals = parts_of(&self.normals)?.into_iter();
        let mut features = parts_of(&self.features)?.into_iter();

        let mut batches = Vec::with_capacity(layouts.len());
        for (points, layout) in self.points.parted(&counts)?.into_iter().zip(layouts) {
            batches.push(Self {
                normals: normals.next(),
                features: features.next(),
                ..Self::assemble(points, layout)?
            });
        }
        Ok(batches)
    }

    /// Returns the packed points, after the check of [`Self::unresized`].
    pub(crate) fn checked_points(&self) -> Result<&A> {
        Ok(&self.unresized()?.points)
    }

    /// Checks that the points, the normals and the features still fit the layout, since a tch tensor can be resized
    /// while these clouds hold it.
    fn unresized(&self) -> Result<&Self> {
        let channels = self.features.as_ref().and_then(|features| features.shape().last().copied());
        let parts = [
            ("points", Some(&self.points), 3),
            ("normals", self.normals.as_ref(), 3),
            ("features", self.features.as_ref(), channels.unwrap_or(0)),
        ];
        for (name, data, width) in parts {
            if let Some(data) = data {
                ensure_unresized(name, data, &[self.layout.total(), width], &self.device)?;
            }
        }
        Ok(self)
    }

    pub(crate) fn layout(&self) -> &Ragged {
        &self.layout
    }

    /// Checks data of `width` columns for these clouds, which may be packed or padded, and returns it packed.
    fn packed(&self, argument: &str, data: &A, width: impl Into<Axis>) -> Result<A> {
        data.ensure_on(argument, &self.device)?;
        if data.shape().len() == 3 {
            ensure_shape(argument, data, axes![self.len(), self.layout.max_len(), width])?;
            return self.layout.unpad(data, &self.device);
        }
        ensure_shape(argument, data, axes![self.layout.total(), width])?;
        Ok(data.share())
    }

    /// Returns host indices as data on the device of these clouds.
    fn export(&self, indices: &Mirrored) -> Result<A> {
        A::from_array(&indices.on(&self.device)?)
    }

    /// Makes clouds with this layout, by applying `map` to the points, the normals and the features.
    pub(crate) fn map_data<B: Data>(
        &self,
        layout: Ragged,
        map: impl Fn(&A) -> Result<B>,
    ) -> Result<Pointclouds<B>> {
        let points = map(self.checked_points()?)?;
        Ok(Pointclouds {
            normals: self.normals.as_ref().map(&map).transpose()?,
            features: self.features.as_ref().map(&map).transpose()?,
            ..Pointclouds::assemble(points, layout)?
        })
    }
}

impl<A: Data> Clone for Pointclouds<A> {
    fn clone(&self) -> Self {
        Self {
            points: self.points.share(),
            normals: self.normals.as_ref().map(A::share),
            features: self.features.as_ref().map(A::share),
            layout: self.layout.clone(),
            device: self.device.clone(),
        }
    }
}

/// Joins all the clouds in `batches` into one batch.
///
/// # Errors
///
/// Fails if there are no batches, if they are on different devices, if only some have normals or features, or if
/// their features differ in number of channels.
pub fn join_pointclouds_as_batch<A: Data>(batches: &[Pointclouds<A>]) -> Result<Pointclouds<A>> {
    ensure!(!batches.is_empty(), "batches", "expected at least one");
    let join = |name: &str, field: fn(&Pointclouds<A>) -> Option<&A>| {
        let parts: Vec<&A> = batches.iter().filter_map(field).collect();
        match batches.iter().position(|clouds| field(clouds).is_none()) {
            None => A::concat(&parts, 0).map(Some),
            Some(_) if parts.is_empty() => Ok(None),
            Some(index) => {
                Err(Error::invalid("batches", format_args!("batch {index} has no {name}, but others do")))
            }
        }
    };

    let layout = Ragged::new("batches", batches.iter().flat_map(|clouds| clouds.layout.lens()))?;
    let points = A::concat(&batches.iter().map(Pointclouds::checked_points).collect::<Result<Vec<_>>>()?, 0)?;
    Ok(Pointclouds {
        normals: join("normals", Pointclouds::normals_packed)?,
        features: join("features", Pointclouds::features_packed)?,
        ..Pointclouds::assemble(points, layout)?
    })
}

/// Joins all the points in `batches` into one cloud.
///
/// # Errors
///
/// Fails as [`join_pointclouds_as_batch`] does.
pub fn join_pointclouds_as_scene<A: Data>(batches: &[Pointclouds<A>]) -> Result<Pointclouds<A>> {
    let batch = join_pointclouds_as_batch(batches)?;
    Ok(Pointclouds { layout: Ragged::new("batches", [batch.layout.total()])?, ..batch })
}
