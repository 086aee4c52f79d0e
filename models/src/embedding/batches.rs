//! Groups texts so that little is padding and compute memory is bounded.

use std::cmp::Reverse;

/// The most tokens in one call, padding included, unless a single text has more.
const MAX_TOKENS: usize = 1024;

/// The indices of these lengths, in groups. The first of each group is its longest.
pub fn by_length(lengths: &[usize]) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..lengths.len()).collect();
    order.sort_by_key(|&text| Reverse(lengths[text]));
    let mut batches: Vec<Vec<usize>> = Vec::new();
    for text in order {
        let has_room = |batch: &Vec<usize>| {
            let longest = lengths[batch[0]];
            // A few tokens of padding cost less than another call.
            (batch.len() + 1) * longest <= MAX_TOKENS && longest - lengths[text] <= 2 + longest / 8
        };
        match batches.last_mut() {
            Some(batch) if has_room(batch) => batch.push(text),
            _ => batches.push(vec![text]),
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_text_is_in_one_bounded_batch_with_little_padding() {
        let lengths: Vec<usize> = (0..1000).map(|text| 2 + text * 7919 % 255).collect();
        let batches = by_length(&lengths);
        let sizes = batches.iter().map(|batch| batch.len() * lengths[batch[0]]);
        assert!(sizes.clone().all(|size| size <= MAX_TOKENS));
        assert!(sizes.sum::<usize>() * 100 < lengths.iter().sum::<usize>() * 105);
        let mut texts = batches.concat();
        texts.sort_unstable();
        assert!(texts.into_iter().eq(0..1000));
    }
}
