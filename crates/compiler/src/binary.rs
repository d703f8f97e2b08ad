//! The container of a program binary, as `docs/binary-format.md` specifies it.

use blake3::OUT_LEN;
use oxcl_target::{Family, Target};

use crate::{BinaryKind, Error, Flags, Header, Options, Program, guarded};

const MAGIC: &[u8; 8] = b"\x7fOXCLBIN";
const VERSION: u32 = 1;

impl Program {
    pub fn to_binary(&self) -> Vec<u8> {
        let options = self.options();
        let mut bytes = MAGIC.to_vec();
        for word in [VERSION, self.kind() as u32, options.flags.bits()] {
            bytes.extend(word.to_le_bytes());
        }
        let sources = if options.flags.contains(Flags::DEBUG) { self.sources() } else { &[] };
        bytes.extend((sources.len() as u32).to_le_bytes());
        let family = self.target().family().to_string();
        let sections = [family.as_bytes(), options.text.as_bytes(), self.encoded_module()];
        for section in
            sections.into_iter().chain(sources.iter().flat_map(|it| [it.name.as_bytes(), &it.text]))
        {
            bytes.extend((section.len() as u64).to_le_bytes());
            bytes.extend(section);
        }
        let checksum = blake3::hash(&bytes);
        bytes.extend(checksum.as_bytes());
        bytes
    }

    /// Loads a binary of any target in the same family. Every failure is an [`Error::Binary`].
    pub fn from_binary(bytes: &[u8], target: &Target) -> Result<Self, Error> {
        guarded(|| read(bytes, target)).map_err(|error| match error {
            Error::Binary(_) => error,
            other => invalid(other),
        })
    }
}

fn invalid(cause: impl ToString) -> Error {
    Error::Binary(cause.to_string())
}

fn read(bytes: &[u8], target: &Target) -> Result<Program, Error> {
    let mut reader =
        Reader(bytes.strip_prefix(MAGIC).ok_or_else(|| invalid("it was not made by oxcl"))?);
    let version = reader.word()?;
    if version != VERSION {
        return Err(invalid(format!(
            "it has format version {version}, and this oxcl reads version {VERSION}"
        )));
    }
    let (kind, flags) = (reader.word()?, Flags::from_bits_truncate(reader.word()?));
    let source_count = reader.word()?;
    let (family, text, encoded) = (reader.text()?, reader.text()?, reader.section()?);
    let source = |_| Ok(Header { name: reader.text()?.into(), text: reader.section()?.into() });
    let sources = (0..source_count).map(source).collect::<Result<_, Error>>()?;
    let checked = &bytes[..bytes.len() - reader.0.len()];
    if blake3::hash(checked) != reader.array::<OUT_LEN>()? {
        return Err(invalid("its checksum is wrong"));
    }

    let kinds = [BinaryKind::Object, BinaryKind::Library, BinaryKind::Executable];
    let kind = kinds
        .into_iter()
        .find(|&it| it as u32 == kind)
        .ok_or_else(|| invalid("its type is unknown"))?;
    if family.parse::<Family>() != Ok(target.family()) {
        return Err(invalid(format!("it is for {family} targets, not for {}", target.name)));
    }
    let module = oxcl_ir::encode::decode(encoded).map_err(invalid)?;
    if module.layout.size_type().bits() != u32::from(target.address_bits()) {
        return Err(invalid(format!("its pointers are not as wide as those of {}", target.name)));
    }
    let program = Program::new(
        module,
        kind,
        Options { flags, ..Options::parse_for_link(text)? },
        sources,
        target,
    )?;
    program.remember_encoding(encoded);
    Ok(program)
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn cut_short() -> Error {
        invalid("it is cut short")
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let (first, rest) = self.0.split_first_chunk().ok_or_else(Self::cut_short)?;
        self.0 = rest;
        Ok(*first)
    }

    fn word(&mut self) -> Result<u32, Error> {
        self.array().map(u32::from_le_bytes)
    }

    fn section(&mut self) -> Result<&'a [u8], Error> {
        let length = usize::try_from(u64::from_le_bytes(self.array()?)).map_err(invalid)?;
        self.0.split_off(..length).ok_or_else(Self::cut_short)
    }

    fn text(&mut self) -> Result<&'a str, Error> {
        str::from_utf8(self.section()?).map_err(invalid)
    }
}
