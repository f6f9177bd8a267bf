//! Generated rooms, as labelled points on the surfaces of boxes. Lengths are metres, and y is up.

use fastrand::Rng;
use ferro3d::glam::{Quat, Vec3, vec3};

pub const CLASSES: [(&str, [f32; 3]); 5] = [
    ("floor", [0.55, 0.75, 0.5]),
    ("wall", [0.7, 0.75, 0.85]),
    ("table", [0.95, 0.55, 0.2]),
    ("chair", [0.85, 0.2, 0.3]),
    ("cabinet", [0.2, 0.45, 0.85]),
];
const POINTS_PER_SQUARE_METRE: f32 = 600.0;
const NOISE: f32 = 0.01;

#[derive(Clone, Copy)]
enum Class {
    Floor,
    Wall,
    Table,
    Chair,
    Cabinet,
}

pub struct Room {
    pub points: Vec<[f32; 3]>,
    pub labels: Vec<i64>,
    rng: Rng,
    /// Where what is being built stands, and how it is turned.
    pose: (Vec3, Quat),
}

impl Room {
    pub fn new(seed: usize) -> Self {
        let mut room = Self {
            points: Vec::new(),
            labels: Vec::new(),
            rng: Rng::with_seed(seed as u64),
            pose: Default::default(),
        };
        let (size, turn) = (room.between([3.6, 1.2, 3.6], [4.4, 1.7, 4.4]), room.any_turn());
        room.pose.1 = turn;
        room.add_box(Class::Floor, Vec3::ZERO, size.with_y(0.0));
        // Two walls, so that a picture can look in.
        room.add_box(Class::Wall, vec3(-size.x / 2.0, 0.0, 0.0), size.with_x(0.0));
        room.add_box(Class::Wall, vec3(0.0, 0.0, -size.z / 2.0), size.with_z(0.0));
        for place in 0..9 {
            let spot = vec3((place % 3 - 1) as f32, 0.0, (place / 3 - 1) as f32) * size / 3.1;
            room.pose = (turn * (spot + room.between([-0.1, 0.0, -0.1], [0.1, 0.0, 0.1])), room.any_turn());
            match room.rng.u8(..7) {
                0 | 1 => room.add_table(),
                2..=4 => room.add_chair(),
                5 => room.add_cabinet(),
                _ => {}
            }
        }
        room
    }

    fn add_table(&mut self) {
        let size = self.between([0.7, 0.6, 0.5], [1.0, 0.85, 0.7]);
        self.add_top_on_legs(Class::Table, size);
    }

    fn add_chair(&mut self) {
        let (seat, back) = (
            self.between([0.4, 0.4, 0.4], [0.55, 0.55, 0.55]),
            self.between([0.0, 0.35, 0.03], [0.0, 0.55, 0.05]),
        );
        self.add_top_on_legs(Class::Chair, seat);
        self.add_box(Class::Chair, vec3(0.0, seat.y, seat.z / 2.0), back.with_x(seat.x));
    }

    fn add_cabinet(&mut self) {
        let size = self.between([0.5, 0.5, 0.35], [0.9, 1.5, 0.55]);
        self.add_box(Class::Cabinet, Vec3::ZERO, size);
    }

    fn add_top_on_legs(&mut self, class: Class, size: Vec3) {
        self.add_box(class, Vec3::Y * size.y, size.with_y(0.03));
        for (x, z) in [(-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0), (1.0, 1.0)] {
            self.add_box(class, vec3(x, 0.0, z) * size * 0.44, vec3(0.05, size.y, 0.05));
        }
    }

    /// `base` is the middle of its underside, which gets no points.
    fn add_box(&mut self, class: Class, base: Vec3, size: Vec3) {
        for (axis, side) in [(0, 0.0), (0, 1.0), (1, 1.0), (2, 0.0), (2, 1.0)] {
            if side == 0.0 && size[axis] == 0.0 {
                continue;
            }
            for _ in 0..(size[(axis + 1) % 3] * size[(axis + 2) % 3] * POINTS_PER_SQUARE_METRE) as usize {
                let mut within = self.between([0.0; 3], [1.0; 3]);
                within[axis] = side;
                let point =
                    base + (within - vec3(0.5, 0.0, 0.5)) * size + self.between([-NOISE; 3], [NOISE; 3]);
                self.points.push((self.pose.0 + self.pose.1 * point).into());
                self.labels.push(class as i64);
            }
        }
    }

    fn between(&mut self, low: [f32; 3], high: [f32; 3]) -> Vec3 {
        Vec3::from_array([0, 1, 2].map(|axis| low[axis] + self.rng.f32() * (high[axis] - low[axis])))
    }

    fn any_turn(&mut self) -> Quat {
        Quat::from_rotation_y(self.rng.f32() * std::f32::consts::TAU)
    }
}
