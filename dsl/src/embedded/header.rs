//! A file's tensors as a tree, with a branch for each dot in their names.

/// What `include_weights!` read of a file.
#[allow(missing_docs)]
pub struct Header {
    pub name: &'static str,
    pub is_gguf: bool,
    /// The root, with each entry's descendants straight after it.
    pub entries: &'static [Entry],
}

/// A tensor's name, or the start of one.
pub struct Entry {
    /// The name up to here.
    pub name: &'static str,
    /// What follows its last dot.
    pub part: &'static [u8],
    /// The index after its last descendant.
    pub end: usize,
    /// Nothing, if no tensor has just this name.
    pub shape: Option<&'static [usize]>,
}

impl Header {
    /// The entry that a dotted path leads to from another.
    pub(super) const fn find(&self, from: Option<usize>, path: &[u8]) -> Option<usize> {
        let Some(parent) = from else { return None };
        if path.is_empty() {
            return from;
        }
        let mut child = parent + 1;
        while child < self.entries[parent].end {
            if let Some(rest) = after_part(path, self.entries[child].part) {
                return self.find(Some(child), rest);
            }
            child = self.entries[child].end;
        }
        None
    }

    /// The entry, if it is a tensor, and its shape.
    pub(super) const fn tensor(&self, entry: Option<usize>) -> Option<(usize, &'static [usize])> {
        let Some(entry) = entry else { return None };
        let Some(shape) = self.entries[entry].shape else { return None };
        Some((entry, shape))
    }

    /// One more than the highest number among an entry's children.
    pub(super) const fn count(&self, entry: Option<usize>) -> usize {
        let Some(parent) = entry else { return 0 };
        let (mut child, mut count) = (parent + 1, 0);
        while child < self.entries[parent].end {
            match number(self.entries[child].part) {
                Some(index) if index >= count => count = index.saturating_add(1),
                _ => {}
            }
            child = self.entries[child].end;
        }
        count
    }
}

/// The rest of a path whose first part is this one.
const fn after_part<'a>(mut path: &'a [u8], mut part: &[u8]) -> Option<&'a [u8]> {
    loop {
        (path, part) = match (path, part) {
            ([], []) => return Some(path),
            ([b'.', rest @ ..], []) => return Some(rest),
            ([a, path @ ..], [b, part @ ..]) if *a == *b => (path, part),
            _ => return None,
        };
    }
}

const fn number(digits: &[u8]) -> Option<usize> {
    let Ok(digits) = str::from_utf8(digits) else { return None };
    let Ok(number) = usize::from_str_radix(digits, 10) else { return None };
    Some(number)
}
