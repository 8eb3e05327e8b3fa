//! Numbers and times as people read them.

use dissent_service::now;
use jiff::Timestamp;

pub trait Number: Copy {
    fn get(self) -> i64;

    /// 12,345.
    fn grouped(self) -> String {
        let mut text = self.get().to_string();
        let digits = text.trim_start_matches('-').len();
        let end = text.len();
        (3..digits).step_by(3).for_each(|place| text.insert(end - place, ','));
        text
    }

    /// 12.3k.
    fn compact(self) -> String {
        let number = self.get() as f64;
        let units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
        match units.into_iter().find(|&(size, _)| number >= size * 0.9995 && number >= 1e4) {
            Some((size, unit)) if number < size * 99.95 => format!("{:.1}{unit}", number / size).replace(".0", ""),
            Some((size, unit)) => format!("{:.0}{unit}", number / size),
            None => self.grouped(),
        }
    }

    /// 1 bug, 2 bugs.
    fn of(self, noun: &str) -> String {
        format!("{} {noun}{}", self.grouped(), if self.get() == 1 { "" } else { "s" })
    }

    /// Of a number of seconds.
    fn duration(self) -> String {
        match self.get().max(0) {
            seconds @ ..120 => format!("{seconds} s"),
            seconds @ ..7200 => format!("{} min", seconds / 60),
            seconds @ ..172_800 => format!("{} h", seconds / 3600),
            seconds => format!("{} days", seconds / 86_400),
        }
    }

    /// Of a time.
    fn ago(self) -> String {
        match now() - self.get() {
            ..120 => "just now".to_owned(),
            age @ ..2_592_000 => format!("{} ago", age.duration()),
            _ => self.utc("%Y-%m-%d"),
        }
    }

    /// Of a time, in the manner of `strftime`.
    fn utc(self, format: &str) -> String {
        Timestamp::from_second(self.get()).unwrap_or_default().strftime(format).to_string()
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            fn get(self) -> i64 {
                i64::try_from(self).unwrap_or(i64::MAX)
            }
        }
    )*};
}

numbers!(i64, u64, u32, usize);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_shortened() {
        assert_eq!(
            [0i64, 999, 1000, -123_456, 1_234_567].map(Number::grouped),
            ["0", "999", "1,000", "-123,456", "1,234,567"]
        );
        assert_eq!([9999i64, 12_345, 99_990, 999_900].map(Number::compact), ["9,999", "12.3k", "100k", "1M"]);
    }
}
