//! Mutates bitcode a record at a time. A flipped bit mostly ruins all that follows it, and so tests
//! the bitstream reader and little else.

use anyhow::{Context, Result, ensure};
use relto_bitcode::codes::{MAGIC, block};
use relto_bitcode::reader::{self, Block, BlockInfo, Item};
use relto_bitcode::writer::Writer;

#[derive(Clone)]
enum Event<'a> {
    Enter(u32),
    Record(u32, Vec<u64>),
    Blob(u32, Vec<u64>, &'a [u8]),
    Leave,
}

/// `None` if the bytes are no bitstream.
pub fn mutated(bytes: &[u8], seed: u32) -> Option<Vec<u8>> {
    let (mut events, mut info) = (Vec::new(), BlockInfo::default());
    for block in reader::top_level(bytes.strip_prefix(MAGIC)?).ok()? {
        read(block, &mut info, &mut events, 0).ok()?;
    }
    let mut dice = fastrand::Rng::with_seed(seed.into());
    for _ in 0..dice.usize(1..4) {
        let _ = mutate(&mut events, &mut dice);
    }
    let mut writer = Writer::new();
    write(&mut events.into_iter(), &mut writer);
    Some(writer.finish())
}

fn read<'a>(
    block: Block<'a>,
    info: &mut BlockInfo,
    events: &mut Vec<Event<'a>>,
    depth: u32,
) -> Result<()> {
    ensure!(depth < 8, "too deep");
    events.push(Event::Enter(block.id));
    let mut children = Vec::new();
    let mut reader = block.read(info);
    let mut own = Vec::new();
    while let Some(item) = reader.next()? {
        match (item, std::mem::take(&mut reader.blob)) {
            (Item::Block(child), _) => children.push((own.len(), child)),
            (Item::Record(code), []) => {
                let data = std::mem::take(&mut reader.data);
                let operands = reader.operands.iter().copied().chain(data.iter());
                own.push(Event::Record(code, operands.collect()))
            }
            (Item::Record(code), blob) => {
                own.push(Event::Blob(code, reader.operands.clone(), blob))
            }
        }
    }
    ensure!(
        own.iter().filter(|event| matches!(event, Event::Blob(..))).count() <= 4,
        "too many blobs"
    );
    let mut copied = 0;
    for (place, child) in children {
        events.extend_from_slice(&own[std::mem::replace(&mut copied, place)..place]);
        if child.id == block::INFO {
            *info = BlockInfo::read(child)?;
        } else {
            read(child, info, events, depth + 1)?;
        }
    }
    events.extend(own.drain(copied..).chain([Event::Leave]));
    Ok(())
}

fn mutate(events: &mut Vec<Event>, dice: &mut fastrand::Rng) -> Result<()> {
    let place = dice.choice(0..events.len()).context("no events")?;
    let is_plain = matches!(events[place], Event::Record(..));
    let (Event::Record(code, operands) | Event::Blob(code, operands, _)) = &mut events[place]
    else {
        return Ok(());
    };
    let at = dice.usize(..=operands.len());
    match (dice.u8(..12), operands.get_mut(at)) {
        (0, _) => *code = dice.u32(..70),
        (1, _) => operands.truncate(at),
        (2, _) if is_plain => _ = events.remove(place),
        (3, _) if is_plain => events.insert(place, events[place].clone()),
        (4, Some(operand)) => *operand = u64::MAX >> dice.u32(..64),
        (5..8, Some(operand)) => *operand = operand.wrapping_add_signed(dice.i64(-3..4)),
        (8.., Some(operand)) => *operand = dice.u64(..64),
        _ => operands.insert(at, dice.u64(..64)),
    }
    Ok(())
}

fn write<'a>(events: &mut impl Iterator<Item = Event<'a>>, writer: &mut Writer) {
    while let Some(event) = events.next() {
        match event {
            Event::Enter(id) => writer.block(id, |writer| write(events, writer)),
            Event::Record(code, operands) => writer.record(code, &operands),
            Event::Blob(code, operands, blob) => writer.blob_record(code, &operands, blob),
            Event::Leave => return,
        }
    }
}
