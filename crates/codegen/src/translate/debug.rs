//! LLVM's debug metadata, for a module that has [frames](oxcl_ir::debug).

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use oxcl_ir::debug::{Field, Frame, Mark, SourceType, Variable};
use oxcl_ir::{Function, Location, Module};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::text::{Body, List, Quoted, Val};

/// Above the nodes of loops, and below those of the back end.
const FIRST_NODE: u32 = 1 << 29;
const UNIT: u32 = FIRST_NODE;

type Position = (u32, u16);

pub struct DebugInfo<'m> {
    module: &'m Module,
    nodes: Nodes,
    subprograms: FxHashMap<(Arc<str>, Location), Subprogram<'m>>,
    /// The place of each inlined call.
    calls: FxHashMap<(Location, usize), u32>,
    /// In the current function, the stack cell that holds the address of a variable of an inlined call.
    cells: FxHashMap<(u32, Option<u32>), Val>,
}

struct Subprogram<'m> {
    node: u32,
    /// Each variable with a scope opens one. They are in the order of their starts.
    blocks: Vec<LexicalBlock>,
    /// The node and the scope of each variable, by its description.
    variables: FxHashMap<&'m str, (u32, u32)>,
}

struct LexicalBlock {
    node: u32,
    extent: [Position; 2],
    parent: Option<usize>,
}

#[derive(Default)]
struct Nodes {
    /// The text of each, from `FIRST_NODE` on.
    all: Vec<String>,
    shared: FxHashMap<String, u32>,
    types: FxHashMap<Vec<SourceType>, u32>,
}

impl<'m> DebugInfo<'m> {
    /// `None` if the module has no frames.
    pub fn new(module: &'m Module) -> Option<Self> {
        let main = module.kernels().find_map(|id| module.frame(module.functions[id].location))?;
        let (nodes, subprograms, calls, cells) = Default::default();
        let mut this = Self { module, nodes, subprograms, calls, cells };
        this.nodes.add(String::new());
        let file = this.file(main.declared);
        // In gdb 13's mode for OpenCL, `0 && 0` is true.
        this.nodes.all[0] = format!(
            r#"distinct !DICompileUnit(language: DW_LANG_C99, file: !{file}, producer: "oxcl", emissionKind: FullDebug)"#
        );

        let mut marked = FxHashMap::<_, Vec<_>>::default();
        let mut seen = FxHashSet::default();
        for function in module.functions.values() {
            for node in function.insts().map(|inst| &function[inst]) {
                if let (Some(Mark::Variable(text)), Some(frame)) =
                    (Mark::of(&node.op), module.frame(node.location))
                    && seen.insert((key(frame), text))
                {
                    let variable = Variable::from_text(text).map(|variable| (text, variable));
                    marked.entry(key(frame)).or_default().extend(variable);
                }
            }
        }
        for frame in module.frames.iter().flatten() {
            if !this.subprograms.contains_key(&key(frame)) {
                let variables = marked.remove(&key(frame)).unwrap_or_default();
                let subprogram = this.subprogram(frame, variables);
                this.subprograms.insert(key(frame), subprogram);
            }
        }
        Some(this)
    }

    fn file(&mut self, at: Location) -> u32 {
        let path = Path::new(&self.module.files[usize::from(at.file)]);
        let (folder, name) = match (path.is_absolute(), path.parent(), path.file_name()) {
            (true, Some(folder), Some(name)) => (folder.as_os_str(), name),
            _ => (Default::default(), path.as_os_str()),
        };
        let [folder, name] = [folder, name].map(|part| Quoted(part.as_encoded_bytes()));
        self.nodes.shared(format!("!DIFile(filename: {name}, directory: {folder})"))
    }

    fn subprogram(
        &mut self,
        frame: &Frame,
        mut marked: Vec<(&'m str, Variable)>,
    ) -> Subprogram<'m> {
        let (file, line, name) = (self.file(frame.declared), frame.declared.line, &*frame.function);
        let node = self.nodes.add(format!(
            "distinct !DISubprogram(name: {}, scope: !{file}, file: !{file}, line: {line}, scopeLine: {line}, \
             type: !DISubroutineType(types: !{{null}}), spFlags: DISPFlagDefinition, unit: !{UNIT})",
            Quoted(name)
        ));
        let mut this = Subprogram { node, blocks: Vec::new(), variables: FxHashMap::default() };
        marked.sort_by_key(|(_, variable)| variable.scope.map(|[start, _]| start));
        for (text, variable) in marked {
            let (mut scope, mut line) = (node, line);
            if let Some(extent @ [start, _]) = variable.scope {
                let parent = this.block_at(start);
                let outer = parent.map_or(node, |index| this.blocks[index].node);
                line = start.0;
                scope = self.nodes.add(format!(
                    "distinct !DILexicalBlock(scope: !{outer}, file: !{file}, line: {line})"
                ));
                this.blocks.push(LexicalBlock { node: scope, extent, parent });
            }
            let (ty, number) = (self.nodes.types(variable.types), variable.parameter.unwrap_or(0));
            let described = self.nodes.add(format!(
                "!DILocalVariable(name: {}, arg: {number}, scope: !{scope}, file: !{file}, line: {line}, type: !{ty})",
                Quoted(&variable.name)
            ));
            this.variables.insert(text, (described, scope));
        }
        this
    }

    /// Starts a function, and gives what its header ends with.
    pub fn enter(&mut self, function: &Function) -> Option<String> {
        self.cells.clear();
        let node = self.subprograms[&key(self.module.frame(function.location)?)].node;
        // LLVM would merge and reorder the code of different lines.
        let is_stepped = function.insts().any(|inst| Mark::of(&function[inst].op).is_some());
        Some(format!(" {}!dbg !{node}", if is_stepped { "noinline optnone " } else { "" }))
    }

    /// The location of an instruction, if it is in a frame. Line 0 is code of that frame that has no line.
    pub fn location(&mut self, at: Location) -> Option<u32> {
        let fields = self.fields(at)?;
        Some(self.nodes.shared(format!("!DILocation({fields})")))
    }

    fn fields(&mut self, at: Location) -> Option<String> {
        let frame = self.module.frames.get(usize::from(at.file))?.as_ref()?;
        let subprogram = &self.subprograms[&key(frame)];
        let [own, declared] =
            [at, frame.declared].map(|at| &self.module.files[usize::from(at.file)]);
        let scope = if own == declared {
            let block = subprogram.block_at((at.line, at.column));
            block.map_or(subprogram.node, |index| subprogram.blocks[index].node)
        } else {
            let (scope, file) = (subprogram.node, self.file(at));
            self.nodes.shared(format!(
                "!DILexicalBlockFile(scope: !{scope}, file: !{file}, discriminator: 0)"
            ))
        };
        let call = inlined_at(self.call(frame));
        Some(format!("line: {}, column: {}, scope: !{scope}{call}", at.line, at.column))
    }

    fn call(&mut self, frame: &Frame) -> Option<u32> {
        let call = frame.call?;
        if !self.calls.contains_key(&call) {
            let fields = self.fields(call.0)?;
            self.calls.insert(call, self.nodes.add(format!("distinct !DILocation({fields})")));
        }
        Some(self.calls[&call])
    }

    /// A variable lies in the work-group's scratch, at an address that differs between work-items. So a cell on the
    /// stack holds the address, where the debugger finds it at any time.
    pub fn mark(&mut self, body: &mut Body, mark: Mark, at: Location, args: &[Val]) {
        let Some(frame) = self.module.frame(at) else { return };
        let (Mark::Variable(text), &[address]) = (mark, args) else {
            body.effect(format_args!(r#"call void asm sideeffect "nop", "~{{memory}}"()"#));
            return;
        };
        let Some(&(variable, scope)) = self.subprograms[&key(frame)].variables.get(text) else {
            return;
        };
        let call = self.call(frame);
        let cell = *self.cells.entry((variable, call)).or_insert_with(|| {
            let cell = body.alloca(8, 8);
            let at = self.nodes.shared(format!("!DILocation(scope: !{scope}{})", inlined_at(call)));
            body.describe(format_args!(
                "#dbg_declare({cell}, !{variable}, !DIExpression(DW_OP_deref), !{at})"
            ));
            cell
        });
        body.effect(format_args!("store volatile {address}, {cell}, align 8"));
    }

    pub fn finish(mut self, out: &mut String) {
        let flags =
            [(7, "Dwarf Version", 4), (2, "Debug Info Version", 3)].map(|(how, name, value)| {
                format!("!{}", self.nodes.add(format!(r#"!{{i32 {how}, !"{name}", i32 {value}}}"#)))
            });
        *out +=
            &format!("!llvm.dbg.cu = !{{!{UNIT}}}\n!llvm.module.flags = !{{{}}}\n", List(&flags));
        for (number, text) in (FIRST_NODE..).zip(&self.nodes.all) {
            writeln!(out, "!{number} = {text}").expect("writing to a string cannot fail");
        }
    }
}

fn key(frame: &Frame) -> (Arc<str>, Location) {
    (frame.function.clone(), frame.declared)
}

fn inlined_at(call: Option<u32>) -> String {
    call.map(|call| format!(", inlinedAt: !{call}")).unwrap_or_default()
}

impl Subprogram<'_> {
    /// The innermost block that holds a position.
    fn block_at(&self, position: Position) -> Option<usize> {
        let last = self.blocks.partition_point(|block| block.extent[0] <= position).checked_sub(1);
        std::iter::successors(last, |&index| self.blocks[index].parent)
            .find(|&index| position < self.blocks[index].extent[1])
    }
}

impl Nodes {
    fn add(&mut self, text: String) -> u32 {
        self.all.push(text);
        FIRST_NODE + self.all.len() as u32 - 1
    }

    fn shared(&mut self, text: String) -> u32 {
        self.shared.get(&text).copied().unwrap_or_else(|| {
            let node = self.add(text.clone());
            *self.shared.entry(text).or_insert(node)
        })
    }

    /// Gives the first of them.
    fn types(&mut self, types: Vec<SourceType>) -> u32 {
        let first = FIRST_NODE + self.all.len() as u32;
        let add = |types: &Vec<_>| {
            self.all.extend(types.iter().map(|ty| spell_type(ty, first as usize)));
            first
        };
        *self.types.entry(types).or_insert_with_key(add)
    }
}

/// `first` is the node of the type with index 0.
fn spell_type(ty: &SourceType, first: usize) -> String {
    let node = |index: &usize| format!("!{}", first.saturating_add(*index));
    let bits = |bytes: &u64| bytes.saturating_mul(8);
    match ty {
        SourceType::Number { name, bytes, encoding } => format!(
            "!DIBasicType(name: {}, size: {}, encoding: DW_ATE_{encoding})",
            Quoted(name),
            bits(bytes)
        ),
        SourceType::Alias { name, of } => {
            format!(
                "!DIDerivedType(tag: DW_TAG_typedef, name: {}, baseType: {})",
                Quoted(name),
                node(of)
            )
        }
        SourceType::Pointer { to } => format!(
            "!DIDerivedType(tag: DW_TAG_pointer_type, size: 64, baseType: {})",
            to.as_ref().map_or("null".into(), node)
        ),
        SourceType::Array { of, length, bytes, is_vector } => format!(
            "!DICompositeType(tag: DW_TAG_array_type, baseType: {}, size: {}, flags: {}, \
             elements: !{{!DISubrange(count: {length})}})",
            node(of),
            bits(bytes),
            if *is_vector { "DIFlagVector" } else { "0" }
        ),
        SourceType::Record { name, is_union, bytes, fields } => {
            let member = |Field { name, ty, first_bit, bits, is_bit_field }: &Field| {
                let kind =
                    if *is_bit_field { ", flags: DIFlagBitField, extraData: i64 0" } else { "" };
                format!(
                    "!DIDerivedType(tag: DW_TAG_member, name: {}, baseType: {}, size: {bits}, offset: {first_bit}{kind})",
                    Quoted(name),
                    node(ty)
                )
            };
            format!(
                "distinct !DICompositeType(tag: DW_TAG_{}_type, name: {}, size: {}, elements: !{{{}}})",
                if *is_union { "union" } else { "structure" },
                Quoted(name),
                bits(bytes),
                List(fields.iter().map(member))
            )
        }
    }
}
