//! The elements of a string or an array of plain data, in about the room that they take in a file.
//!
//! Programs embed assets of many megabytes, and an operand for each byte would take 24 times that.

#[derive(Default)]
pub struct Packed {
    count: usize,
    /// In LEB128.
    bytes: Vec<u8>,
}

impl Packed {
    pub fn push(&mut self, mut element: u64) {
        while element >= 0x80 {
            self.bytes.push(element as u8 | 0x80);
            element >>= 7;
        }
        self.bytes.push(element as u8);
        self.count += 1;
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Equal only for equal elements.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        let elements = self.bytes.split_inclusive(|&byte| byte < 0x80);
        elements.map(|bytes| bytes.iter().rfold(0, |high, &low| high << 7 | u64::from(low & 0x7f)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(relto_base::seeded_cases())]
        #[test]
        fn elements_read_back(elements: Vec<(u64, u8)>) {
            let elements: Vec<u64> = elements.iter().map(|(bits, shift)| bits >> (shift % 64)).collect();
            let mut packed = Packed::default();
            elements.iter().for_each(|&element| packed.push(element));
            prop_assert_eq!(packed.count(), elements.len());
            prop_assert_eq!(packed.iter().collect::<Vec<_>>(), elements);
        }
    }
}
