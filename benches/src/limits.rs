//! The most that this machine can multiply and read in a second.

use rten_simd::{
    Isa, SimdOp,
    ops::{BitOps, NumOps},
};
use serde_json::{Value, json};
use std::{
    array,
    hint::black_box,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::{Duration, Instant},
};

/// Enough independent sums to hide an instruction's latency, and few enough for 16 registers.
const CHAINS: usize = 12;
const STEPS: usize = 200_000;
/// Many times the size of any cache.
const BYTES: usize = 1 << 29;
/// New threads can share a core for some milliseconds before they are spread out.
const ATTEMPT: Duration = Duration::from_millis(300);
const ATTEMPTS: usize = 3;

/// A multiplication and its addition count as two operations.
pub fn measure(threads: usize) -> Value {
    let memory = vec![1.0; BYTES / size_of::<f32>()];
    let share = |thread| &memory[memory.len() / threads * thread..][..memory.len() / threads];
    let one_stream = best_rate(threads, |thread| Read::<1>(share(thread)).dispatch());
    let four_streams = best_rate(threads, |thread| Read::<4>(share(thread)).dispatch());
    json!({
        "float_ops": best_rate(threads, |_| MultiplyFloats.dispatch()),
        "byte_ops": byte_products().map(|products| best_rate(threads, |_| products())),
        "bytes_read": one_stream.max(four_streams),
    })
}

/// Repeats `work` on all threads at once. It is given a thread's index, and says how much it did.
fn best_rate(threads: usize, work: impl Fn(usize) -> usize + Sync) -> f64 {
    let attempt = |_| {
        let (start, total) = (Instant::now(), AtomicUsize::new(0));
        thread::scope(|scope| {
            for index in 0..threads {
                let (work, total) = (&work, &total);
                scope.spawn(move || {
                    while start.elapsed() < ATTEMPT {
                        total.fetch_add(work(index), Ordering::Relaxed);
                    }
                });
            }
        });
        total.into_inner() as f64 / start.elapsed().as_secs_f64()
    };
    (0..ATTEMPTS).map(attempt).fold(0.0, f64::max)
}

/// Repeats one instruction on registers alone, and counts `ops` for each time.
#[inline(always)]
fn repeat<V: Copy>(ops: usize, start: V, step: impl Fn(V) -> V) -> usize {
    let mut sums = black_box([start; CHAINS]);
    for _ in 0..STEPS {
        for sum in &mut sums {
            *sum = step(*sum);
        }
    }
    black_box(sums);
    ops * CHAINS * STEPS
}

struct MultiplyFloats;

impl SimdOp for MultiplyFloats {
    type Output = usize;

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) -> usize {
        let floats = isa.f32();
        let [a, b] = black_box([floats.splat(1e-3); 2]);
        repeat(
            2 * floats.len(),
            a,
            #[inline(always)]
            |sum| floats.mul_add(a, b, sum),
        )
    }
}

/// Sums the values, from several places at once, which some processors fetch faster.
struct Read<'a, const STREAMS: usize>(&'a [f32]);

impl<const STREAMS: usize> SimdOp for Read<'_, STREAMS> {
    type Output = usize;

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) -> usize {
        let (floats, length) = (isa.f32(), self.0.len() / STREAMS);
        let streams: [_; STREAMS] = array::from_fn(|at| &self.0[at * length..][..length]);
        let mut sums = [floats.splat(0.0); STREAMS];
        for at in (0..length / floats.len()).map(|vector| vector * floats.len()) {
            for (sum, stream) in sums.iter_mut().zip(streams) {
                *sum = floats.add(*sum, floats.load(&stream[at..]));
            }
        }
        black_box(sums);
        size_of_val(self.0)
    }
}

/// A loop of the processor's fastest way to sum products of bytes.
#[cfg(target_arch = "x86_64")]
fn byte_products() -> Option<fn() -> usize> {
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx512vnni")]
    fn wide_dots() -> usize {
        let bytes = black_box(_mm512_set1_epi8(1));
        repeat(2 * 64, bytes, |sum| _mm512_dpbusd_epi32(sum, bytes, bytes))
    }

    #[target_feature(enable = "avxvnni")]
    fn dots() -> usize {
        let bytes = black_box(_mm256_set1_epi8(1));
        repeat(2 * 32, bytes, |sum| _mm256_dpbusd_avx_epi32(sum, bytes, bytes))
    }

    /// The sum is a factor too, or the product would be worked out only once.
    #[target_feature(enable = "avx2")]
    fn pairs() -> usize {
        let bytes = black_box(_mm256_set1_epi8(1));
        repeat(2 * 32, bytes, |sum| _mm256_add_epi16(sum, _mm256_maddubs_epi16(sum, bytes)))
    }

    let fastest: fn() -> usize = if is_x86_feature_detected!("avx512vnni") {
        // SAFETY: the processor has AVX-512 VNNI.
        || unsafe { wide_dots() }
    } else if is_x86_feature_detected!("avxvnni") {
        // SAFETY: the processor has AVX-VNNI.
        || unsafe { dots() }
    } else if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        || unsafe { pairs() }
    } else {
        return None;
    };
    Some(fastest)
}

/// Only x86-64 has a probe.
#[cfg(not(target_arch = "x86_64"))]
fn byte_products() -> Option<fn() -> usize> {
    None
}
