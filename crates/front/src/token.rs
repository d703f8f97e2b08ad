//! Tokens, and the table that gives each distinct spelling a number.

use std::str::FromStr;

use rustc_hash::FxHashMap;
use strum::EnumString;

use crate::source::Loc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Keyword {
    #[strum(serialize = "_Alignas")]
    Alignas,
    #[strum(serialize = "_Alignof", serialize = "__alignof", serialize = "__alignof__")]
    Alignof,
    #[strum(serialize = "__asm", serialize = "__asm__")]
    Asm,
    #[strum(serialize = "__attribute", serialize = "__attribute__")]
    Attribute,
    Auto,
    #[strum(serialize = "__auto_type")]
    AutoType,
    #[strum(serialize = "bool", serialize = "_Bool")]
    Bool,
    Break,
    Case,
    Char,
    #[strum(serialize = "const", serialize = "__const", serialize = "__const__")]
    Const,
    #[strum(serialize = "constant", serialize = "__constant")]
    Constant,
    Continue,
    Default,
    Do,
    Double,
    Else,
    Enum,
    #[strum(serialize = "__extension__")]
    Extension,
    Extern,
    False,
    Float,
    For,
    #[strum(serialize = "generic", serialize = "__generic")]
    Generic,
    #[strum(serialize = "_Generic")]
    GenericSelection,
    #[strum(serialize = "global", serialize = "__global")]
    Global,
    Goto,
    #[strum(serialize = "half", serialize = "_Float16", serialize = "__fp16")]
    Half,
    If,
    #[strum(serialize = "inline", serialize = "__inline", serialize = "__inline__")]
    Inline,
    Int,
    #[strum(serialize = "kernel", serialize = "__kernel")]
    Kernel,
    #[strum(serialize = "local", serialize = "__local")]
    Local,
    Long,
    #[strum(serialize = "_Noreturn")]
    Noreturn,
    Pipe,
    #[strum(serialize = "private", serialize = "__private")]
    Private,
    #[strum(serialize = "read_only", serialize = "__read_only")]
    ReadOnly,
    #[strum(serialize = "read_write", serialize = "__read_write")]
    ReadWrite,
    Register,
    #[strum(serialize = "restrict", serialize = "__restrict", serialize = "__restrict__")]
    Restrict,
    Return,
    Short,
    #[strum(serialize = "signed", serialize = "__signed", serialize = "__signed__")]
    Signed,
    Sizeof,
    Static,
    #[strum(serialize = "_Static_assert")]
    StaticAssert,
    Struct,
    Switch,
    True,
    Typedef,
    #[strum(serialize = "__typeof", serialize = "__typeof__")]
    Typeof,
    Union,
    Unsigned,
    VecStep,
    Void,
    #[strum(serialize = "volatile", serialize = "__volatile", serialize = "__volatile__")]
    Volatile,
    While,
    #[strum(serialize = "write_only", serialize = "__write_only")]
    WriteOnly,
}

macro_rules! token_kinds {
    ($($name:ident $text:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Tok {
            /// The end of the input, of a directive, or of a macro argument being expanded.
            End,
            Ident,
            /// Made from an identifier once it has left the preprocessor.
            Keyword(Keyword),
            Number,
            Char,
            String,
            /// A character that starts no token, or a quote that is not closed.
            Stray,
            /// The symbol is an index into the preprocessor's pragmas.
            Pragma,
            /// In a macro's body. The symbol is the parameter's position.
            Param,
            /// Marks where the expansion of the macro named by the symbol ends.
            MacroEnd,
            $($name,)*
        }

        impl Tok {
            pub fn punctuation(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => Some($text),)*
                    _ => None,
                }
            }
        }
    };
}

token_kinds! {
    LParen "(" RParen ")" LBracket "[" RBracket "]" LBrace "{" RBrace "}"
    Dot "." Arrow "->" Ellipsis "..." Comma "," Semi ";" Colon ":" Question "?"
    Plus "+" Minus "-" Star "*" Slash "/" Percent "%" Amp "&" Bar "|" Caret "^" Tilde "~" Bang "!"
    Shl "<<" Shr ">>" Lt "<" Gt ">" Le "<=" Ge ">=" EqEq "==" Ne "!=" AmpAmp "&&" BarBar "||"
    PlusPlus "++" MinusMinus "--" Eq "=" PlusEq "+=" MinusEq "-=" StarEq "*=" SlashEq "/="
    PercentEq "%=" AmpEq "&=" BarEq "|=" CaretEq "^=" ShlEq "<<=" ShrEq ">>=" Hash "#" HashHash "##"
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Tok,
    pub after_space: bool,
    pub starts_line: bool,
    /// A macro's name that was met inside its own expansion, and so never expands.
    pub is_inert: bool,
    pub symbol: Symbol,
    pub loc: Loc,
}

impl Token {
    pub fn new(kind: Tok, symbol: Symbol, loc: Loc) -> Self {
        Self { kind, after_space: false, starts_line: false, is_inert: false, symbol, loc }
    }

    pub fn end(loc: Loc) -> Self {
        Self::new(Tok::End, Symbol::EMPTY, loc)
    }
}

/// How many tokens run from the `(` that `tokens` start with through the `)` that closes it.
pub fn parenthesized_length(tokens: &[Token]) -> Option<usize> {
    tokens.first().filter(|first| first.kind == Tok::LParen)?;
    let mut depth = 0usize;
    let close = tokens.iter().position(|token| {
        depth += usize::from(token.kind == Tok::LParen);
        depth -= usize::from(token.kind == Tok::RParen);
        depth == 0
    });
    Some(close? + 1)
}

/// The spelling of an identifier or a literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub u32);

impl Symbol {
    pub const EMPTY: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Symbols<'a> {
    by_text: FxHashMap<&'a [u8], Symbol>,
    entries: Vec<(&'a [u8], Option<Keyword>)>,
}

impl<'a> Symbols<'a> {
    pub fn new() -> Self {
        const TYPICAL: usize = 200;
        let mut symbols = Self {
            by_text: FxHashMap::with_capacity_and_hasher(TYPICAL, Default::default()),
            entries: Vec::with_capacity(TYPICAL),
        };
        symbols.intern(b"");
        symbols
    }

    pub fn intern(&mut self, text: &'a [u8]) -> Symbol {
        *self.by_text.entry(text).or_insert_with(|| {
            let keyword = str::from_utf8(text).ok().and_then(|name| Keyword::from_str(name).ok());
            self.entries.push((text, keyword));
            Symbol(self.entries.len() as u32 - 1)
        })
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn bytes(&self, symbol: Symbol) -> &'a [u8] {
        self.entries[symbol.index()].0
    }

    /// The text of an identifier or a number, which the lexer has made sure is UTF-8.
    pub fn name(&self, symbol: Symbol) -> &'a str {
        str::from_utf8(self.bytes(symbol)).unwrap_or_default()
    }

    pub fn keyword(&self, symbol: Symbol) -> Option<Keyword> {
        self.entries[symbol.index()].1
    }

    pub fn spelling(&self, token: Token) -> &'a [u8] {
        match token.kind {
            Tok::End | Tok::Pragma | Tok::Param | Tok::MacroEnd => b"",
            kind => kind.punctuation().map_or_else(|| self.bytes(token.symbol), str::as_bytes),
        }
    }
}
