//! Moves eight rows at a time into and out of SIMD registers.
//!
//! The compiler does not find these shuffles by itself, so they are spelled out for AVX2. Other instruction sets move
//! quads.

use glam::Vec4;
use pulp::Simd;

use super::{quad_at, transposed};

/// The number of rows that are moved together.
pub(crate) const OCTET: usize = 8;

/// One column of eight rows, as the bits of floats or of integers.
pub(crate) type Octet = [u32; OCTET];

/// The AVX2 token, if the instruction set in use has AVX2.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn avx2<S: Simd>(simd: S) -> Option<pulp::x86::V3> {
    let any = &simd as &dyn std::any::Any;
    match any.downcast_ref::<pulp::x86::V4>() {
        Some(avx512) => Some(**avx512),
        None => any.downcast_ref().copied(),
    }
}

/// Transposes the low halves of four registers, and likewise their high halves.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn transposed_halves(simd: pulp::x86::V3, registers: [std::arch::x86_64::__m256; 4]) -> [Octet; 4] {
    const LOW_PAIRS: i32 = 0b01_00_01_00;
    const HIGH_PAIRS: i32 = 0b11_10_11_10;

    let avx = simd.avx;
    let [a, b, c, d] = registers;
    let [ab_low, ab_high] = [avx._mm256_unpacklo_ps(a, b), avx._mm256_unpackhi_ps(a, b)];
    let [cd_low, cd_high] = [avx._mm256_unpacklo_ps(c, d), avx._mm256_unpackhi_ps(c, d)];
    [
        bytemuck::cast(avx._mm256_shuffle_ps::<LOW_PAIRS>(ab_low, cd_low)),
        bytemuck::cast(avx._mm256_shuffle_ps::<HIGH_PAIRS>(ab_low, cd_low)),
        bytemuck::cast(avx._mm256_shuffle_ps::<LOW_PAIRS>(ab_high, cd_high)),
        bytemuck::cast(avx._mm256_shuffle_ps::<HIGH_PAIRS>(ab_high, cd_high)),
    ]
}

/// Turns eight rows into four columns.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn columns_of<S: Simd>(simd: S, rows: [Vec4; OCTET]) -> [Octet; 4] {
    let [a, b, c, d, e, f, g, h] = rows;
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = avx2(simd) {
        let pairs = [
            simd.avx._mm256_set_m128(bytemuck::cast(e), bytemuck::cast(a)),
            simd.avx._mm256_set_m128(bytemuck::cast(f), bytemuck::cast(b)),
            simd.avx._mm256_set_m128(bytemuck::cast(g), bytemuck::cast(c)),
            simd.avx._mm256_set_m128(bytemuck::cast(h), bytemuck::cast(d)),
        ];
        return transposed_halves(simd, pairs);
    }
    let [low, high] = [transposed([a, b, c, d]), transposed([e, f, g, h])];
    bytemuck::cast([low[0], high[0], low[1], high[1], low[2], high[2], low[3], high[3]])
}

/// Turns four columns into eight rows.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn rows_of<S: Simd>(simd: S, columns: [Octet; 4]) -> [Vec4; OCTET] {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = avx2(simd) {
        let [w, x, y, z] = columns;
        let registers = [bytemuck::cast(w), bytemuck::cast(x), bytemuck::cast(y), bytemuck::cast(z)];
        let pairs = transposed_halves(simd, registers);
        let mut rows = [Vec4::ZERO; OCTET];
        for row in 0..4 {
            let pair = bytemuck::cast(pairs[row]);
            rows[row] = bytemuck::cast(simd.avx._mm256_castps256_ps128(pair));
            rows[row + 4] = bytemuck::cast(simd.avx._mm256_extractf128_ps::<1>(pair));
        }
        return rows;
    }
    let [a, e, b, f, c, g, d, h]: [Vec4; OCTET] = bytemuck::cast(columns);
    bytemuck::cast([transposed([a, b, c, d]), transposed([e, f, g, h])])
}

/// The columns of the quads that begin at `starts`. A quad has zeros beyond the end of `values`.
#[inline(always)]
pub(crate) fn gather<S: Simd>(simd: S, values: &[f32], starts: Octet) -> [Octet; 4] {
    let whole_quads = values.len().saturating_sub(3).min(u32::MAX as usize) as u32;
    let mut beyond = [0; OCTET];
    for lane in 0..OCTET {
        beyond[lane] = u32::from(starts[lane] >= whole_quads).wrapping_neg();
    }
    if sign_bits(simd, beyond) != 0 {
        return columns_of(simd, quads_near_end(values, starts));
    }
    // SAFETY: every start was just found to have four values after it.
    unsafe { gather_unchecked(simd, values, &starts) }
}

#[cold]
fn quads_near_end(values: &[f32], starts: Octet) -> [Vec4; OCTET] {
    starts.map(|start| quad_at(values, start as usize))
}

/// As [`gather`], for a caller that checks many starts at once.
///
/// # Safety
///
/// The four values from each start on must lie within `values`.
#[inline(always)]
pub(crate) unsafe fn gather_unchecked<S: Simd>(simd: S, values: &[f32], starts: &Octet) -> [Octet; 4] {
    let mut rows = [Vec4::ZERO; OCTET];
    for lane in 0..OCTET {
        // SAFETY: the caller promises that the quad is within the slice.
        rows[lane] = unsafe { values.as_ptr().add(starts[lane] as usize).cast::<Vec4>().read_unaligned() };
    }
    columns_of(simd, rows)
}

/// Writes the first `N` of `columns` as eight consecutive rows of `N` values, at the start of `target`.
#[inline(always)]
pub(crate) fn store_rows<S: Simd, const N: usize>(simd: S, columns: [Octet; 4], target: &mut [u32]) {
    let target = &mut target[..N * OCTET];
    if N == 1 {
        return target.copy_from_slice(&columns[0]);
    }
    // A whole quad is one store, and the next row overwrites its excess. The last row has no next one.
    let rows = rows_of(simd, columns);
    for row in 0..OCTET {
        let len = if row + 1 < OCTET { 4 } else { N };
        target[N * row..][..len].copy_from_slice(&bytemuck::cast::<_, [u32; 4]>(rows[row])[..len]);
    }
}

/// Bit `i` is the top bit of word `i`.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn sign_bits<S: Simd>(simd: S, words: Octet) -> u8 {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = avx2(simd) {
        return simd.avx._mm256_movemask_ps(bytemuck::cast(words)) as u8;
    }
    (0..OCTET).fold(0, |bits, lane| bits | ((words[lane] >> 31) as u8) << lane)
}

/// The positions of the set bits of `mask` in ascending order, followed by zeros.
#[inline(always)]
pub(crate) fn set_lanes(mask: u8) -> Octet {
    static TABLE: [Octet; 1 << OCTET] = {
        let mut table = [[0; OCTET]; 1 << OCTET];
        let mut mask = 1;
        while mask < table.len() {
            // Extend the entry of the same mask without its highest bit.
            let highest = mask.ilog2();
            table[mask] = table[mask ^ (1 << highest)];
            table[mask][mask.count_ones() as usize - 1] = highest;
            mask += 1;
        }
        table
    };
    TABLE[usize::from(mask)]
}

/// Moves the lanes whose bits are set in `mask` to the front, in order. The lanes after them have no meaning.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn compress<S: Simd>(simd: S, words: Octet, mask: u8) -> Octet {
    let lanes = set_lanes(mask);
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = avx2(simd) {
        let moved = simd.avx2._mm256_permutevar8x32_epi32(bytemuck::cast(words), bytemuck::cast(lanes));
        return bytemuck::cast(moved);
    }
    lanes.map(|lane| words[lane as usize % OCTET])
}
