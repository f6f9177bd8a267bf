//! The value of `--background`.

use ferro3d::preview::Background;

pub(crate) fn parse(text: &str) -> Result<Background, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let color = match &text[..] {
        "transparent" | "none" => return Ok(Background::Transparent),
        "white" => Some([1.0; 3]),
        "black" => Some([0.0; 3]),
        "grey" | "gray" => Some([0.5; 3]),
        "red" => Some([1.0, 0.0, 0.0]),
        "green" => Some([0.0, 1.0, 0.0]),
        "blue" => Some([0.0, 0.0, 1.0]),
        _ if text.contains(',') => numbers(&text),
        _ => hexadecimal(text.strip_prefix('#').unwrap_or(&text)),
    };
    color
        .map(Background::Color)
        .ok_or("expected transparent, a name such as white, #rrggbb, or R,G,B from 0 to 1 or 0 to 255")
}

/// Parses `R,G,B`. The values run from 0 to 1, unless one is above 1, and then to 255.
fn numbers(text: &str) -> Option<[f32; 3]> {
    let values: Vec<f32> = text.split(',').map(|value| value.trim().parse().ok()).collect::<Option<_>>()?;
    let values = <[f32; 3]>::try_from(values).ok()?;
    let full =
        [1.0, 255.0].into_iter().find(|full| values.iter().all(|value| (0.0..=*full).contains(value)))?;
    Some(values.map(|value| value / full))
}

/// Parses `rgb` or `rrggbb`, as CSS has them.
fn hexadecimal(text: &str) -> Option<[f32; 3]> {
    let digits: Vec<u32> = text.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
    match digits[..] {
        [red, green, blue] => Some([red, green, blue].map(|digit| digit as f32 / 15.0)),
        [_, _, _, _, _, _] => Some([0, 2, 4].map(|at| (16 * digits[at] + digits[at + 1]) as f32 / 255.0)),
        _ => None,
    }
}
