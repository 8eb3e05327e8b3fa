//! Choices, read from bytes. Once the bytes run out every choice is 0, which is always the one that ends soonest.

#[derive(Clone)]
pub enum Dice<'a> {
    Bytes(&'a [u8]),
    Endless(fastrand::Rng),
}

impl<'a> Dice<'a> {
    pub fn reading(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes)
    }

    pub fn seeded(seed: u64) -> Self {
        Self::Endless(fastrand::Rng::with_seed(seed))
    }

    pub fn unread(&self) -> usize {
        if let Self::Bytes(bytes) = self { bytes.len() } else { usize::MAX }
    }

    pub fn is_spent(&self) -> bool {
        self.unread() == 0
    }

    /// Dice for a bulk of choices, which would use up the bytes and mean little to whoever mutates them.
    pub fn fork(&mut self) -> Dice<'static> {
        Dice::seeded(self.bits())
    }

    #[inline]
    fn draw(&mut self) -> u16 {
        match self {
            Self::Endless(rng) => rng.u64(..) as u16,
            Self::Bytes(bytes) => {
                let (head, rest) = bytes.split_first_chunk().unwrap_or((&[0; 2], &[]));
                *bytes = rest;
                u16::from_be_bytes(*head)
            }
        }
    }

    #[inline]
    pub fn below(&mut self, count: u32) -> u32 {
        ((u64::from(self.draw()) * u64::from(count)) >> 16) as u32
    }

    /// From `low` to `high`, both included.
    pub fn between(&mut self, low: u32, high: u32) -> u32 {
        low + self.below(high - low + 1)
    }

    pub fn signed(&mut self, low: i32, high: i32) -> i32 {
        low + self.below((high - low + 1) as u32) as i32
    }

    #[inline]
    pub fn chance(&mut self, percent: u32) -> bool {
        self.below(100) + percent >= 100
    }

    pub fn flip(&mut self) -> bool {
        self.chance(50)
    }

    pub fn index(&mut self, len: usize) -> usize {
        self.below(len as u32) as usize
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.index(options.len())]
    }

    pub fn bits(&mut self) -> u64 {
        match self {
            Self::Endless(rng) => rng.u64(..),
            Self::Bytes(_) => (0..4).fold(0, |bits, _| bits << 16 | u64::from(self.draw())),
        }
    }
}
