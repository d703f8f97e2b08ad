//! The options of `clBuildProgram`, as they appear on a command line.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

/// Each option's letter, the name of its value if it has one, and its help. `-cl-std=CL2.0` is the letter `c`
/// with the value `l-std=CL2.0`.
const LETTERS: [(&str, Option<&str>, &str); 7] = [
    ("D", Some("NAME[=VALUE]"), "Define a macro"),
    ("U", Some("NAME"), "Undefine a macro"),
    ("I", Some("FOLDER"), "Search a folder for included files"),
    ("c", Some("l-OPTION"), "Any -cl- option, such as -cl-std=CL3.0 or -cl-fast-relaxed-math"),
    ("W", Some("WARNING"), "Such as -Wall, -Wno-unused-variable or -Werror"),
    ("w", None, "Hide warnings"),
    ("g", None, "Keep source lines in the output"),
];

pub struct CompilerOptions(pub oxcl_compiler::Options);

impl Args for CompilerOptions {
    fn augment_args(command: Command) -> Command {
        command.args(LETTERS.map(|(letter, value, help)| {
            let arg = Arg::new(letter)
                .short(letter.chars().next())
                .help(help)
                .help_heading("Compiler options");
            match value {
                Some(name) => arg.value_name(name),
                None => arg.num_args(0).default_missing_value(""),
            }
            .action(ArgAction::Append)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for CompilerOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut words = Vec::new();
        for (letter, ..) in LETTERS {
            let values = matches.get_many::<String>(letter).into_iter().flatten();
            let places = matches.indices_of(letter).into_iter().flatten();
            words.extend(places.zip(values.map(|value| format!("-{letter}{value}"))));
        }
        // The order of -D and -U matters.
        words.sort();
        let options = oxcl_compiler::Options::from_words(words.into_iter().map(|(_, word)| word));
        options
            .map(Self)
            .map_err(|error| clap::Error::raw(clap::error::ErrorKind::InvalidValue, error))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|options| *self = options)
    }
}
