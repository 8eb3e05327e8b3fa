//! Highlighted assembly, with the declarations folded away and the first wrong instruction marked.

use dissent_case::{
    Case, Id, disassemble,
    text::{TokenKind, line_of, tokens},
};

/// How many lines of one part are shown: a browser slows down on more, and the download has them all.
const SHOWN: usize = 1500;

pub struct Listing {
    pub modules: Vec<ModuleText>,
    /// The resources, pipelines, steps and expectations.
    pub setup: String,
    /// The first wrong instruction.
    pub culprit: Option<String>,
}

pub struct ModuleText {
    pub declarations: Part,
    pub functions: Part,
}

pub struct Part {
    pub lines: Vec<Line>,
    pub left_out: usize,
}

#[derive(Default)]
pub struct Line {
    pub number: usize,
    /// Each piece of text with its CSS class, which is empty for plain text.
    pub spans: Vec<(&'static str, String)>,
    pub is_culprit: bool,
}

impl Listing {
    pub fn new(case: &Case, culprit: Option<u32>) -> Self {
        let mut listing = Self { modules: Vec::new(), setup: setup(case), culprit: None };
        for (position, module) in case.modules.iter().enumerate() {
            let text = disassemble(module);
            let marked = culprit.filter(|_| position == 0).and_then(|id| line_of(&text, Id(id)));
            let mut lines = highlight(&text);
            if let Some(line) = marked.and_then(|number| lines.get_mut(number - 1)) {
                line.is_culprit = true;
                let code = line.spans.iter().filter(|(class, _)| *class != "comment");
                listing.culprit = Some(code.map(|(_, text)| text.as_str()).collect::<String>().trim().to_owned());
            }
            let is_function = |line: &Line| line.spans.iter().any(|span| span.0 == "op" && span.1 == "OpFunction");
            let functions = lines.split_off(lines.iter().position(is_function).unwrap_or(lines.len()));
            listing.modules.push(ModuleText { declarations: Part::new(lines), functions: Part::new(functions) });
        }
        listing
    }
}

impl Part {
    fn new(mut lines: Vec<Line>) -> Self {
        let total = lines.len();
        let centre = lines.iter().position(|line| line.is_culprit).unwrap_or(0);
        lines.drain(..centre.saturating_sub(SHOWN / 2).min(total.saturating_sub(SHOWN)));
        lines.truncate(SHOWN);
        Self { left_out: total - lines.len(), lines }
    }

    pub fn has_culprit(&self) -> bool {
        self.lines.iter().any(|line| line.is_culprit)
    }
}

fn highlight(text: &str) -> Vec<Line> {
    let mut lines = vec![Line { number: 1, ..Line::default() }];
    let mut append = |class, text: &str| {
        for (position, piece) in text.split('\n').enumerate() {
            if position > 0 {
                lines.push(Line { number: lines.len() + 1, ..Line::default() });
            }
            lines.last_mut().expect("starts with a line").spans.push((class, piece.to_owned()));
        }
    };
    let mut at = 0;
    for token in tokens(text) {
        let class = match token.kind {
            TokenKind::Id => "id",
            TokenKind::Opcode => "op",
            TokenKind::Number | TokenKind::String => "literal",
            TokenKind::Comment => "comment",
            TokenKind::Equals | TokenKind::Word => "",
        };
        append("", &text[at..token.at]);
        append(class, token.text);
        at = token.at + token.text.len();
    }
    lines
}

fn setup(case: &Case) -> String {
    const LONGEST: usize = 16 << 10;
    let text = case.to_string();
    let rest = text.rsplit_once("\nend\n").map_or(&*text, |(_, rest)| rest).trim();
    if rest.len() > LONGEST { format!("{}…", &rest[..rest.floor_char_boundary(LONGEST)]) } else { rest.to_owned() }
}
