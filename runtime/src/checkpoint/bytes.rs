use crate::{Error, Result};
use memmap2::Mmap;
use std::{borrow::Cow, fs::File, ops, path::Path};

/// The contents of one weight file.
pub(crate) struct Bytes {
    pub name: String,
    storage: Storage,
}

enum Storage {
    Mapped(Mmap, #[cfg_attr(not(unix), allow(dead_code))] File),
    Held(Cow<'static, [u8]>),
}

impl Bytes {
    pub fn map(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::io(path))?;
        // SAFETY: `Checkpoint::open` documents that the file must not change while it is mapped.
        let map = unsafe { Mmap::map(&file) }.map_err(Error::io(path))?;
        Ok(Self { name: path.display().to_string(), storage: Storage::Mapped(map, file) })
    }

    pub fn hold(name: &str, bytes: Cow<'static, [u8]>) -> Self {
        Self { name: name.into(), storage: Storage::Held(bytes) }
    }

    /// Whether using `len` of these bytes in place costs no more memory than a copy.
    pub fn is_worth_lending(&self, len: usize) -> bool {
        match self.storage {
            // Touching one page maps its neighbours too.
            Storage::Mapped(..) => len >= 64 << 10,
            Storage::Held(Cow::Borrowed(_)) => true,
            // One lent tensor would keep the whole vector alive.
            Storage::Held(Cow::Owned(_)) => false,
        }
    }

    /// Bytes that are read once. Copying them from a file is faster than mapping and releasing them.
    pub fn read(&self, range: ops::Range<usize>) -> Result<Cow<'_, [u8]>> {
        #[cfg(unix)]
        if let Storage::Mapped(_, file) = &self.storage {
            use std::os::unix::fs::FileExt;
            let mut bytes = vec![0; range.len()];
            file.read_exact_at(&mut bytes, range.start as u64).map_err(Error::io(&self.name))?;
            return Ok(bytes.into());
        }
        Ok(self[range].into())
    }

    /// Whether they are part of the program.
    pub fn is_static(&self) -> bool {
        matches!(self.storage, Storage::Held(Cow::Borrowed(_)))
    }

    /// Takes pages that have been copied out of the process's resident memory.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub fn release(&self, range: ops::Range<usize>) {
        #[cfg(unix)]
        if let Storage::Mapped(map, _) = &self.storage {
            // Reading a page maps its neighbours again, up to a huge page's worth.
            const AROUND: usize = 2 << 20;
            let range =
                range.start / AROUND * AROUND..range.end.next_multiple_of(AROUND).min(map.len());
            let advice = memmap2::UncheckedAdvice::DontNeed;
            // SAFETY: the mapping is shared and read-only, so a later read gets the same bytes.
            let _ = unsafe { map.unchecked_advise_range(advice, range.start, range.len()) };
        }
    }
}

impl ops::Deref for Bytes {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        match &self.storage {
            Storage::Mapped(map, _) => map,
            Storage::Held(bytes) => bytes,
        }
    }
}
