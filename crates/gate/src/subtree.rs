//! The part of a map of paths that lies in one folder.

use crate::path::ProjectPath;
use std::collections::BTreeMap;

/// The entries strictly below `folder`, in order.
pub fn below<'a, T>(
    map: &'a BTreeMap<ProjectPath, T>,
    folder: &'a ProjectPath,
) -> impl Iterator<Item = (&'a ProjectPath, &'a T)> {
    // The least possible name: `a-b` sorts between `a` and `a/b`.
    let first = folder.join(b"\x01").unwrap_or_default();
    map.range(first..).take_while(move |(path, _)| path.starts_with(folder))
}

/// The entries at and below `top`, in order.
pub fn within<'a, T>(
    map: &'a BTreeMap<ProjectPath, T>,
    top: &'a ProjectPath,
) -> impl Iterator<Item = (&'a ProjectPath, &'a T)> {
    map.get_key_value(top).into_iter().chain(below(map, top))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_only_starts_alike_is_not_in_the_folder() {
        let path = |name: &str| ProjectPath::new(name).unwrap();
        let map = BTreeMap::from(["", "a", "a-b", "a/b", "a/b/c", "ab"].map(|it| (path(it), it)));
        let (a, root) = (path("a"), ProjectPath::root());
        assert_eq!(Vec::from_iter(below(&map, &a).map(|it| *it.1)), ["a/b", "a/b/c"]);
        assert_eq!(Vec::from_iter(within(&map, &a).map(|it| *it.1)), ["a", "a/b", "a/b/c"]);
        assert_eq!((below(&map, &root).count(), within(&map, &root).count()), (5, 6));
    }
}
