//! Cuts a module's bytes into words, instructions and operands.

use spirv::{MAGIC_NUMBER, Op};

use crate::{Error, Id, Kind, Result, Version};

const HEADER_WORDS: usize = 5;

fn decoder(bytes: &[u8]) -> Option<fn([u8; 4]) -> u32> {
    let first = *bytes.first_chunk()?;
    [u32::from_le_bytes, u32::from_be_bytes]
        .into_iter()
        .find(|decode| decode(first) == MAGIC_NUMBER)
}

/// Whether `bytes` start with SPIR-V's magic number, in either byte order.
pub fn is_spirv(bytes: &[u8]) -> bool {
    decoder(bytes).is_some()
}

/// The words of a module whose header is sound.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    let Some(decode) = decoder(bytes) else {
        bail!("the module does not start with SPIR-V's magic number")
    };
    let (chunks, rest) = bytes.as_chunks();
    ensure!(
        rest.is_empty() && chunks.len() >= HEADER_WORDS,
        "the module is truncated: it has {} bytes",
        bytes.len()
    );
    let words: Vec<u32> = chunks.iter().copied().map(decode).collect();
    let [_, major, minor, _] = words[1].to_be_bytes();
    let is_known = Version::ALL.iter().any(|version| version.word() == words[1]);
    ensure!(is_known, "SPIR-V version {major}.{minor} is not supported");
    Ok(words)
}

/// An instruction, with the operands that have not been read yet.
#[derive(Clone, Copy)]
pub struct Inst<'a> {
    pub op: Op,
    pub rest: &'a [u32],
    /// Where it starts, in words.
    offset: usize,
}

pub fn instructions(words: &[u32]) -> Result<Vec<Inst<'_>>> {
    let mut insts = Vec::new();
    let mut offset = HEADER_WORDS;
    while let Some(&first) = words.get(offset) {
        let (length, code) = ((first >> 16) as usize, first & 0xffff);
        let Some(op) = Op::from_u32(code) else {
            bail!("opcode {code} at word {offset} is unknown")
        };
        ensure!(length > 0, "Op{op:?} at word {offset} has a length of 0");
        let Some(rest) = words.get(offset + 1..offset + length) else {
            bail!("the module is truncated inside Op{op:?} at word {offset}")
        };
        insts.push(Inst { op, rest, offset });
        offset += length;
    }
    Ok(insts)
}

impl<'a> Inst<'a> {
    /// Runs `read`, and says in its error which instruction that was.
    pub fn reading<T>(mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        read(&mut self).map_err(|error| {
            let message = format!("Op{:?} at word {}: {error}", self.op, self.offset);
            match error.kind {
                Kind::Invalid => Error::new(message),
                Kind::Unsupported => Error { message, kind: Kind::Located },
                Kind::Located => error,
            }
        })
    }

    pub fn with_operands(self, rest: &[u32]) -> Inst<'_> {
        Inst { op: self.op, rest, offset: self.offset }
    }

    pub fn optional(&mut self) -> Option<u32> {
        self.rest.split_off_first().copied()
    }

    pub fn word(&mut self) -> Result<u32> {
        self.words().map(|[word]| word)
    }

    pub fn words<const N: usize>(&mut self) -> Result<[u32; N]> {
        let Some((&words, rest)) = self.rest.split_first_chunk() else {
            bail!("an operand is missing")
        };
        self.rest = rest;
        Ok(words)
    }

    pub fn remaining(&mut self) -> &'a [Id] {
        std::mem::take(&mut self.rest)
    }

    /// A literal number of `bits` bits.
    pub fn number(&mut self, bits: u32) -> Result<u64> {
        let low = u64::from(self.word()?);
        Ok(if bits > 32 { low | u64::from(self.word()?) << 32 } else { low })
    }

    pub fn named<T>(&mut self, from_u32: fn(u32) -> Option<T>) -> Result<T> {
        let word = self.word()?;
        let kind = || std::any::type_name::<T>().trim_start_matches("spirv::");
        from_u32(word).ok_or_else(|| Error::new(format!("{word} is not a known {}", kind())))
    }

    pub fn string(&mut self) -> Result<String> {
        let bytes: Vec<u8> = self
            .rest
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .take_while(|&byte| byte != 0)
            .collect();
        let Some(rest) = self.rest.get(bytes.len() / 4 + 1..) else { bail!("a string has no end") };
        self.rest = rest;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
