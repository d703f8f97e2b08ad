//! Union and find.

use cranelift_entity::{EntityRef, SecondaryMap};

pub struct DisjointSets<K: EntityRef>(SecondaryMap<K, Option<K>>);

impl<K: EntityRef> Default for DisjointSets<K> {
    fn default() -> Self {
        Self(SecondaryMap::new())
    }
}

impl<K: EntityRef> DisjointSets<K> {
    pub fn find(&mut self, mut key: K) -> K {
        while let Some(parent) = self.0[key] {
            self.0[key] = self.0[parent].or(Some(parent));
            key = parent;
        }
        key
    }

    /// The first one's set takes in the other, and keeps its representative, which is given.
    pub fn join(&mut self, a: K, b: K) -> K {
        let [a, b] = [a, b].map(|key| self.find(key));
        if a != b {
            self.0[b] = Some(a);
        }
        a
    }
}
