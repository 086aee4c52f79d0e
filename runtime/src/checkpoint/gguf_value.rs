//! How GGUF spells the values in its header.

/// A value that GGUF metadata can hold. Readers insist on each key's exact type.
pub trait GgufValue {
    /// The type's number in GGUF.
    const KIND: u32;

    /// Appends the value, without its type.
    fn encode(&self, out: &mut Vec<u8>);
}

macro_rules! numbers {
    ($($number:ty = $kind:literal),*) => {$(
        impl GgufValue for $number {
            const KIND: u32 = $kind;
            fn encode(&self, out: &mut Vec<u8>) {
                out.extend(self.to_le_bytes());
            }
        }
    )*};
}
numbers!(u32 = 4, i32 = 5, f32 = 6, u64 = 10);

impl GgufValue for bool {
    const KIND: u32 = 7;
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }
}

impl GgufValue for &str {
    const KIND: u32 = 8;
    fn encode(&self, out: &mut Vec<u8>) {
        (self.len() as u64).encode(out);
        out.extend(self.as_bytes());
    }
}

impl GgufValue for String {
    const KIND: u32 = <&str>::KIND;
    fn encode(&self, out: &mut Vec<u8>) {
        self.as_str().encode(out);
    }
}

impl<T: GgufValue> GgufValue for &[T] {
    const KIND: u32 = 9;
    fn encode(&self, out: &mut Vec<u8>) {
        T::KIND.encode(out);
        (self.len() as u64).encode(out);
        self.iter().for_each(|item| item.encode(out));
    }
}
