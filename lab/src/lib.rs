//! Planted faults, hostile tools and the long checks of dissent itself.
