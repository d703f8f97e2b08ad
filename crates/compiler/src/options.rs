//! The option strings of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`.

use bitflags::bitflags;
use oxcl_front::MacroOption;
use oxcl_target::Version;

use crate::Error;

bitflags! {
    /// The options that take no value. Program binaries store these bits, so they never change.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const SINGLE_PRECISION_CONSTANT = 1 << 0;
        const DENORMS_ARE_ZERO = 1 << 1;
        const CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 2;
        const OPT_DISABLE = 1 << 3;
        const UNIFORM_WORK_GROUP_SIZE = 1 << 4;
        const MAD_ENABLE = 1 << 5;
        const NO_SIGNED_ZEROS = 1 << 6;
        const UNSAFE_MATH = 1 << 7;
        const FINITE_MATH_ONLY = 1 << 8;
        const FAST_RELAXED_MATH = 1 << 9;
        const KERNEL_ARG_INFO = 1 << 10;
        const DEBUG = 1 << 11;
        const CREATE_LIBRARY = 1 << 12;
        const ENABLE_LINK_OPTIONS = 1 << 13;
        const NV_VERBOSE = 1 << 14;
    }
}

impl Flags {
    pub(crate) const LINK_ONLY: Self = Self::CREATE_LIBRARY.union(Self::ENABLE_LINK_OPTIONS);
    /// With both, a debugger can step through a CPU kernel and see its variables.
    pub const STEPPING: Self = Self::DEBUG.union(Self::OPT_DISABLE);
    /// Each of these lets results be less exact.
    pub(crate) const RELAXATIONS: Self = Self::DENORMS_ARE_ZERO
        .union(Self::MAD_ENABLE)
        .union(Self::NO_SIGNED_ZEROS)
        .union(Self::UNSAFE_MATH)
        .union(Self::FINITE_MATH_ONLY)
        .union(Self::FAST_RELAXED_MATH);

    /// The flags that an option sets, those that it implies included.
    fn of_option(option: &str) -> Option<Self> {
        Some(match option {
            "-cl-single-precision-constant" => Self::SINGLE_PRECISION_CONSTANT,
            "-cl-denorms-are-zero" => Self::DENORMS_ARE_ZERO,
            "-cl-fp32-correctly-rounded-divide-sqrt" => Self::CORRECTLY_ROUNDED_DIVIDE_SQRT,
            "-cl-opt-disable" => Self::OPT_DISABLE,
            "-cl-uniform-work-group-size" => Self::UNIFORM_WORK_GROUP_SIZE,
            "-cl-mad-enable" => Self::MAD_ENABLE,
            "-cl-no-signed-zeros" | "-cl-no-signed-zeroes" => Self::NO_SIGNED_ZEROS,
            "-cl-unsafe-math-optimizations" => {
                Self::UNSAFE_MATH
                    | Self::NO_SIGNED_ZEROS
                    | Self::MAD_ENABLE
                    | Self::DENORMS_ARE_ZERO
            }
            "-cl-finite-math-only" => Self::FINITE_MATH_ONLY,
            "-cl-fast-relaxed-math" => Self::RELAXATIONS,
            "-cl-kernel-arg-info" => Self::KERNEL_ARG_INFO,
            "-g" => Self::DEBUG,
            "-create-library" => Self::CREATE_LIBRARY,
            "-enable-link-options" => Self::ENABLE_LINK_OPTIONS,
            "-cl-nv-verbose" => Self::NV_VERBOSE,
            // Permissions that no pass has a use for.
            "-cl-strict-aliasing" | "-cl-no-subgroup-ifp" => Self::empty(),
            _ => return None,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The string that these came from.
    pub text: String,
    pub flags: Flags,
    /// `-cl-oxcl-budget`.
    pub budget: Option<u32>,
    /// `-cl-oxcl-plan`.
    pub plan: Option<oxcl_passes::Steering>,
    /// `-cl-nv-maxrregcount`.
    pub nv_max_registers: Option<u32>,
    /// `-cl-nv-opt-level`.
    pub nv_opt_level: Option<u32>,
    /// What the front end is told, with no headers.
    pub front: oxcl_front::Options,
}

impl Options {
    /// The options of a build or a compilation.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::from_words(split(text)?).map(|options| Self { text: text.into(), ..options })
    }

    /// The same, from a command line that a shell has split.
    pub fn from_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let options = Self::read(words.into_iter().map(|word| word.as_ref().to_owned()).collect())?;
        if options.flags.intersects(Flags::LINK_ONLY) {
            return Err(invalid(
                "-create-library and -enable-link-options are options of the linker",
            ));
        }
        Ok(options)
    }

    /// The options of a link. Programs often pass their compiler options again, so those are accepted.
    pub fn parse_for_link(text: &str) -> Result<Self, Error> {
        let options = Self::read(split(text)?)?;
        if options.flags & Flags::LINK_ONLY == Flags::ENABLE_LINK_OPTIONS {
            return Err(invalid("-enable-link-options needs -create-library"));
        }
        Ok(Self { text: text.into(), ..options })
    }

    fn read(words: Vec<String>) -> Result<Self, Error> {
        let mut options = Self { text: join(&words), ..Self::default() };
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            options.apply(&word, &mut words)?;
        }
        let (flags, front) = (options.flags, &mut options.front);
        front.single_precision_constant = flags.contains(Flags::SINGLE_PRECISION_CONSTANT);
        front.correctly_rounded_divide_sqrt = flags.contains(Flags::CORRECTLY_ROUNDED_DIVIDE_SQRT);
        front.finite_math_only = flags.contains(Flags::FINITE_MATH_ONLY);
        front.unsafe_math = flags.contains(Flags::UNSAFE_MATH);
        front.no_signed_zeros = flags.contains(Flags::NO_SIGNED_ZEROS);
        front.fast_relaxed_math = flags.contains(Flags::FAST_RELAXED_MATH);
        front.uniform_work_group_size = flags.contains(Flags::UNIFORM_WORK_GROUP_SIZE);
        Ok(options)
    }

    fn apply(&mut self, word: &str, rest: &mut impl Iterator<Item = String>) -> Result<(), Error> {
        // The value follows in the same word or in the next.
        let mut value_of = |name: &str, separator: &str| match word.strip_prefix(name)? {
            "" => Some(rest.next().ok_or_else(|| invalid(format!("{name} needs a value")))),
            joined => joined.strip_prefix(separator).map(|value| Ok(value.to_owned())),
        };
        if self.front.warnings.apply(word) {
            return Ok(());
        }
        if let Some(flags) = Flags::of_option(word) {
            self.flags |= flags;
        } else if let Some(definition) = value_of("-D", "") {
            self.front.macros.push(MacroOption::Define(macro_text("-D", definition?)?));
        } else if let Some(name) = value_of("-U", "") {
            self.front.macros.push(MacroOption::Undefine(macro_text("-U", name?)?));
        } else if let Some(folder) = value_of("-I", "") {
            self.front.include_dirs.push(folder?.into());
        } else if let Some(standard) = word.strip_prefix("-cl-std=") {
            self.front.version = Some(language_version(standard)?);
        } else if let Some(count) = value_of("-cl-oxcl-budget", "=") {
            self.budget = Some(number(word, &count?)?);
        } else if let Some(plan) = value_of("-cl-oxcl-plan", "=") {
            self.plan =
                Some(plan?.parse().map_err(|cause| invalid(format!("-cl-oxcl-plan: {cause}")))?);
        } else if let Some(count) = value_of("-cl-nv-maxrregcount", "=") {
            self.nv_max_registers = Some(number(word, &count?)?);
        } else if let Some(level) = value_of("-cl-nv-opt-level", "=") {
            self.nv_opt_level = Some(number(word, &level?)?);
        } else {
            return Err(invalid(format!("unknown option '{word}'")));
        }
        Ok(())
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::Options(message.into())
}

fn macro_text(option: &str, text: String) -> Result<String, Error> {
    if text.starts_with(|first: char| first.is_alphabetic() || first == '_' || first == '$') {
        Ok(text)
    } else {
        Err(invalid(format!("{option} needs the name of a macro, not '{text}'")))
    }
}

fn number(option: &str, text: &str) -> Result<u32, Error> {
    text.parse().map_err(|_| invalid(format!("'{option}' needs a number, not '{text}'")))
}

fn language_version(standard: &str) -> Result<Version, Error> {
    Ok(match standard.to_ascii_uppercase().as_str() {
        "CL" | "CL1.0" => Version::V1_0,
        "CL1.1" => Version::V1_1,
        "CL1.2" => Version::V1_2,
        "CL2.0" => Version::V2_0,
        "CL3.0" => Version::V3_0,
        "CL3.1" => Version::V3_1,
        other if other.starts_with("CLC++") => {
            return Err(invalid(
                "C++ for OpenCL source is not supported: compile it to SPIR-V with clang, and pass that to \
                 clCreateProgramWithIL",
            ));
        }
        _ => {
            return Err(invalid(format!(
                "-cl-std={standard} is not one of CL1.0, CL1.1, CL1.2, CL2.0, CL3.0, CL3.1"
            )));
        }
    })
}

/// Splits at white space. Double quotes group and are dropped; a backslash makes a double quote or a space literal.
///
/// This is not a shell's rule, under which `-DC='a'` and `-DS=\"\n\"` would lose characters that C needs.
fn split(text: &str) -> Result<Vec<String>, Error> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quoted = false;
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word
                .get_or_insert_default()
                .push(characters.next_if(|&c| c == '"' || c == ' ').unwrap_or('\\')),
            '"' => {
                quoted = !quoted;
                word.get_or_insert_default();
            }
            _ if character.is_ascii_whitespace() && !quoted => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    if quoted {
        return Err(invalid("a double quote in the options is not closed"));
    }
    words.extend(word);
    Ok(words)
}

/// A string that [`split`] turns into these words.
fn join(words: &[String]) -> String {
    let spelt = |word: &String| {
        let escaped = word.replace('"', "\\\"").replace(' ', "\\ ");
        let needs_quotes = word.is_empty() || word.contains(['\t', '\n', '\x0c', '\r']);
        if needs_quotes { format!("\"{escaped}\"") } else { escaped }
    };
    words.iter().map(spelt).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;

    fn definitions(text: &str) -> Vec<String> {
        let defined =
            |option| if let MacroOption::Define(text) = option { Some(text) } else { None };
        Options::parse(text).unwrap().front.macros.into_iter().filter_map(defined).collect()
    }

    fn refusal(text: &str) -> String {
        Options::parse(text).unwrap_err().to_string()
    }

    #[test]
    fn definitions_keep_what_c_needs() {
        assert_eq!(
            definitions("  -D A=1 -DB\t-D F(x)=#x -DT={{1,2};} "),
            ["A=1", "B", "F(x)=#x", "T={{1,2};}"]
        );
        assert_eq!(
            definitions(r#"-DC='a' -D "S=1 + 2" -DQ=\"a\n\""#),
            ["C='a'", "S=1 + 2", r#"Q="a\n""#]
        );
    }

    #[test]
    fn include_folders_may_hold_spaces() {
        let options = Options::parse(r#"-I "a b" -Ic -I"d e" -I f\ g"#).unwrap();
        assert_eq!(options.front.include_dirs, ["a b", "c", "d e", "f g"].map(PathBuf::from));
    }

    #[test]
    fn words_survive_as_text() {
        let words = ["-DA=1\t+\n2", "-I", "", r#"-DB="x y""#].map(String::from);
        assert_eq!(split(&join(&words)).unwrap(), words);
    }

    #[test]
    fn options_keep_the_bits_that_binaries_store() {
        let page = include_str!("../../../docs/binary-format.md");
        let cells: Vec<_> = page.split('|').map(|cell| cell.trim_matches([' ', '`'])).collect();
        let rows = cells.windows(2).filter_map(|pair| {
            Some((pair[0].parse::<u32>().ok()?, Flags::of_option(pair[1])?, pair[1]))
        });
        let mut documented = 0;
        for (bit, flags, option) in rows {
            // An option's own bit is above those that it implies.
            assert_eq!(flags.bits().ilog2(), bit, "{option}");
            documented |= 1 << bit;
        }
        assert_eq!(documented, Flags::all().bits());
    }

    #[test]
    fn options_imply_others() {
        let options =
            Options::parse("-cl-fast-relaxed-math -cl-nv-maxrregcount=32 -cl-nv-opt-level 2")
                .unwrap();
        assert!(
            options
                .flags
                .contains(Flags::MAD_ENABLE | Flags::NO_SIGNED_ZEROS | Flags::DENORMS_ARE_ZERO)
        );
        assert!(options.front.finite_math_only && options.front.unsafe_math);
        assert_eq!((options.nv_max_registers, options.nv_opt_level), (Some(32), Some(2)));
    }

    #[test]
    fn refusals_name_the_cause() {
        assert!(refusal("-cl-fast").contains("'-cl-fast'"));
        assert!(refusal("-w -I").contains("-I needs a value"));
        assert!(refusal("-D -w").contains("name of a macro"));
        assert!(refusal("-cl-std=CL2.1").contains("CL2.1"));
        assert!(refusal("-cl-std=CLC++2021").contains("SPIR-V"));
        assert!(refusal("-I \"open").contains("not closed"));
        assert!(refusal("-create-library").contains("linker"));
        assert!(Options::parse_for_link("-enable-link-options").is_err());
        assert!(Options::parse_for_link("-enable-link-options -create-library").is_ok());
    }
}
