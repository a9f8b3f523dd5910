//! Gives the entries of `.debug_info` their new lines.
//!
//! A line has the smallest form that holds it (`DIEInteger::BestForm`). A new form needs another
//! abbreviation, and those are numbered by first use (`DIEAbbrevSet::uniqueAbbreviation`).

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use gimli::leb128::write::Leb128;
use gimli::{
    Abbreviation, Abbreviations, AttributeValue, DebugAbbrev, DebugAbbrevOffset, DebugInfo, DwForm,
    UnitHeader, UnitType,
};

use super::line_table::{Files, LineTables};
use super::splice::{Reader, Relocated, Splice, Spliced, reader};

pub struct Entries {
    pub info: Spliced,
    pub abbreviations: Vec<u8>,
    /// Whether a unit has most of its entries in a `.dwo` file.
    pub has_skeleton: bool,
}

/// An entry's `DW_AT_decl_file` and `DW_AT_decl_line`, or the same of a call.
#[derive(Clone, Default)]
struct Place {
    file: Option<u64>,
    line: Option<u32>,
    /// Where the line is, or would be.
    range: Range<usize>,
    /// The line's position among the attributes.
    position: usize,
}

struct Entry<'a> {
    /// Where its abbreviation's number is.
    code: Range<usize>,
    abbreviation: &'a Abbreviation,
    files: &'a Files<'a>,
    place: Place,
    specification: Option<usize>,
}

/// All that is read of the section.
#[derive(Default)]
struct Survey<'a> {
    entries: Vec<Entry<'a>>,
    units: Vec<Range<usize>>,
    /// Where an offset is stored, what it counts from, and what it points to.
    references: Vec<[usize; 3]>,
    /// The unit and the offset of each base type that an expression may name.
    converted_types: Vec<[usize; 2]>,
    has_skeleton: bool,
}

impl Entries {
    pub fn rewrite(info: Relocated, abbreviations: &[u8], tables: &LineTables) -> Result<Self> {
        let known = DebugAbbrev::from(reader(abbreviations)).abbreviations(DebugAbbrevOffset(0))?;
        let (mut survey, mut units) =
            (Survey::default(), DebugInfo::from(reader(&info.filled)).units());
        while let Some(unit) = units.next()? {
            survey.read_unit(&unit, &known, tables, info.raw)?;
        }

        let (mut splice, mut table) = (Splice::new(info.raw), Table::default());
        for entry in &survey.entries {
            let line = survey.new_line(entry)?;
            let code = table.code(entry, line.map(|line| best_form(line).0));
            splice.replace(entry.code.clone(), Leb128::unsigned(code).bytes());
            if line.is_some() || entry.place.line.is_some() {
                let width = line.map_or(0, |line| best_form(line).1);
                splice
                    .replace(entry.place.range.clone(), &line.unwrap_or(0).to_le_bytes()[..width]);
            }
        }
        let mut targets: Vec<usize> = survey.entries.iter().map(|entry| entry.code.start).collect();
        targets.extend(survey.units.iter().map(|unit| unit.start));
        targets.sort_unstable();
        let mut info = splice.finish(&survey.units, targets)?;
        for [at, base, target] in survey.references {
            info.put(at, info.moved(target) - info.moved(base))?;
        }
        let has_stayed = |&[unit, at]: &[usize; 2]| info.moved(at) - info.moved(unit) == at - unit;
        ensure!(survey.converted_types.iter().all(has_stayed), "an expression's type would move");
        table.bytes.push(0);
        Ok(Self { info, abbreviations: table.bytes, has_skeleton: survey.has_skeleton })
    }
}

impl<'a> Survey<'a> {
    fn read_unit(
        &mut self,
        unit: &UnitHeader<Reader>,
        abbreviations: &'a Abbreviations,
        tables: &'a LineTables,
        raw: &[u8],
    ) -> Result<()> {
        let is_type_unit =
            matches!(unit.type_(), UnitType::Type { .. } | UnitType::SplitType { .. });
        ensure!(!is_type_unit, "it has type units");
        ensure!(unit.debug_abbrev_offset().0 == 0, "its units have abbreviations of their own");
        let start = unit.offset().0;
        self.units.push(start..start + unit.length_including_self());
        let (mut cursor, mut files) = (unit.entries_raw(abbreviations, None)?, None);
        // `DwarfCompileUnit::createBaseTypeDIEs` puts them first.
        let mut is_leading = true;
        while !cursor.is_empty() {
            let offset = start + cursor.next_offset().0;
            let Some(abbreviation) = cursor.read_abbreviation()? else { continue };
            let code = offset..start + cursor.next_offset().0;
            let (mut place, mut specification, mut line_table) = (Place::default(), None, None);
            for (position, &spec) in abbreviation.attributes().iter().enumerate() {
                let at = start + cursor.next_offset().0;
                let attribute = cursor.read_attribute(spec)?;
                let end = start + cursor.next_offset().0;
                let target = match (spec.form(), attribute.raw_value()) {
                    (gimli::DW_FORM_ref4, AttributeValue::UnitRef(to)) => {
                        Some((start, start + to.0))
                    }
                    (_, AttributeValue::DebugInfoRef(to)) => Some((0, to.0)),
                    (gimli::DW_FORM_indirect, _) | (_, AttributeValue::UnitRef(_)) => {
                        bail!("an attribute has {}", spec.form())
                    }
                    _ => None,
                };
                // One that is zero in the file has a relocation.
                let stored = target.filter(|_| raw[at..end] != [0; 4]);
                self.references.extend(stored.map(|(base, to)| [at, base, to]));
                match spec.name() {
                    gimli::DW_AT_decl_file | gimli::DW_AT_call_file => {
                        ensure!(place.file.is_none() && place.line.is_none(), "it has two places");
                        let file = attribute.udata_value();
                        place = Place { file, line: None, range: end..end, position: position + 1 };
                    }
                    gimli::DW_AT_decl_line | gimli::DW_AT_call_line => {
                        let line = attribute.udata_value().and_then(|line| line.try_into().ok());
                        let is_best = line.is_some_and(|line| best_form(line).0 == spec.form());
                        ensure!(is_best && place.line.is_none(), "LLVM did not write this line");
                        place = Place { line, range: at..end, position, ..place };
                    }
                    gimli::DW_AT_specification => specification = target.map(|(_, to)| to),
                    gimli::DW_AT_stmt_list => line_table = attribute.offset_value(),
                    gimli::DW_AT_dwo_name | gimli::DW_AT_GNU_dwo_name => self.has_skeleton = true,
                    _ => {}
                }
            }
            if files.is_none() {
                files = Some(tables.files(line_table)?);
            } else {
                is_leading &= abbreviation.tag() == gimli::DW_TAG_base_type;
                self.converted_types.extend(is_leading.then_some([start, offset]));
            }
            let files = files.context("a unit is empty")?;
            self.entries.push(Entry { code, abbreviation, files, place, specification });
        }
        Ok(())
    }

    /// A function's definition has only what differs from its declaration's file and line
    /// (`DwarfUnit::applySubprogramDefinitionAttributes`).
    fn new_line(&self, entry: &Entry) -> Result<Option<u32>> {
        let Place { file, line, .. } = entry.place;
        let moved = |of: &Entry, line| of.files.line(of.place.file.unwrap_or(u64::MAX), line);
        let is_function = entry.abbreviation.tag() == gimli::DW_TAG_subprogram;
        let Some(declaration) = entry.specification.filter(|_| is_function) else {
            return line.map(|line| moved(entry, line)).transpose();
        };
        let at = self.entries.binary_search_by_key(&declaration, |other| other.code.start);
        let declaration = &self.entries[at.ok().context("a declaration is missing")?];
        let declared = declaration.place.line.unwrap_or(0);
        let new =
            moved(if file.is_some() { entry } else { declaration }, line.unwrap_or(declared))?;
        Ok(Some(new).filter(|&new| moved(declaration, declared).ok() != Some(new)))
    }
}

/// With its size.
fn best_form(line: u32) -> (DwForm, usize) {
    match line {
        ..=0xff => (gimli::DW_FORM_data1, 1),
        0x100..=0xffff => (gimli::DW_FORM_data2, 2),
        _ => (gimli::DW_FORM_data4, 4),
    }
}

/// The new `.debug_abbrev`.
#[derive(Default)]
struct Table {
    bytes: Vec<u8>,
    by_content: HashMap<Vec<u8>, u64>,
    /// By the old number and the line's new form.
    by_origin: HashMap<(u64, Option<DwForm>), u64>,
}

impl Table {
    fn code(&mut self, entry: &Entry, line: Option<DwForm>) -> u64 {
        *self.by_origin.entry((entry.abbreviation.code(), line)).or_insert_with(|| {
            let next = self.by_content.len() as u64 + 1;
            *self.by_content.entry(content(entry, line)).or_insert_with_key(|content| {
                self.bytes.extend(Leb128::unsigned(next).bytes().iter().chain(content));
                next
            })
        })
    }
}

/// The entry's abbreviation without its number, and with this form for the line, or with no line.
fn content(entry: &Entry, line: Option<DwForm>) -> Vec<u8> {
    let (old, Place { position, .. }) = (entry.abbreviation, entry.place.clone());
    let mut specs = old.attributes().to_vec();
    let removed = entry.place.line.map(|_| specs.remove(position).name());
    if let Some(form) = line {
        let name = removed.unwrap_or(gimli::DW_AT_decl_line);
        specs.insert(position, gimli::AttributeSpecification::new(name, form, None));
    }
    let mut bytes = Leb128::unsigned(old.tag().0.into()).bytes().to_vec();
    bytes.push(old.has_children().into());
    for spec in specs {
        bytes.extend(Leb128::unsigned(spec.name().0.into()).bytes());
        bytes.extend(Leb128::unsigned(spec.form().0.into()).bytes());
        if let Some(value) = spec.implicit_const_value() {
            bytes.extend(Leb128::signed(value).bytes());
        }
    }
    bytes.extend([0, 0]);
    bytes
}
