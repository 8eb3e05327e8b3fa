//! The bug store, its life cycle, the JSON API and the corpus.
