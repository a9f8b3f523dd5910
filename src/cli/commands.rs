//! relto's own commands, from which `--help`, completions and the man page are made.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::settings::table::SETTINGS;

const EXAMPLES: &str = "\
Examples:
  relto run -- make                                           Build, with every lld link going through relto
  clang -flto=thin -fuse-ld=lld --ld-path=relto *.o -o app    Link one file through relto
  relto cache stats                                           See hits, misses and time saved
  relto explain app                                           See what was recompiled, and why
  RELTO_PARTITIONS=auto ninja                                 Cache Full LTO code in partitions
  RELTO_REMOTE=s3://bucket/relto ninja                        Share results with a team
  RELTO_REMOTE=grpcs://cluster.example ninja                  Use a remote execution cluster
  relto doctor                                                Check the set-up

Any other arguments are an lld command line. `relto config` lists the settings.";

#[derive(Parser)]
#[command(name = "relto", version, about, after_help = EXAMPLES, arg_required_else_help = true)]
#[command(override_usage = "relto LLD_ARGS...\n       relto <COMMAND>")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a build, such as make, ninja or cargo, with its links going through relto
    Run {
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Link with any lld command line (the default)
    Link {
        #[arg(value_name = "LLD_ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Say what the last link recompiled and why, and where its time went
    Explain {
        /// The linked file [default: the latest of all]
        output: Option<PathBuf>,
        /// Write a page with a timeline, to standard output or to FILE
        #[arg(long, value_name = "FILE", require_equals = true)]
        html: Option<Option<PathBuf>>,
        /// List every compiled job
        #[arg(long)]
        all: bool,
    },
    /// Look after the local cache
    Cache {
        #[command(subcommand)]
        action: CacheAction,
        /// The cache's folder, or the --thinlto-cache-dir that holds it [default: as links use]
        #[arg(long, global = true)]
        dir: Option<PathBuf>,
    },
    /// Check the compilers, the cache and the remote, and say how to mend them
    Doctor,
    /// Show each setting and where its value comes from
    Config,
    /// Put links to relto under lld's names in DIR, for a compiler's -B DIR
    Shim { dir: PathBuf },
    /// Act as the --thinlto-distributor of a plain lld
    Distribute {
        /// The job file that lld wrote
        #[arg(value_name = "JOBS.json")]
        jobs: PathBuf,
    },
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

#[derive(Subcommand)]
pub enum CacheAction {
    /// Show its size, and what links have done
    Stats {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Reset the counters first, and keep the entries
        #[arg(long)]
        zero: bool,
    },
    /// Remove the least recently used entries that exceed its limits
    Prune {
        /// More limits, spelt as for --thinlto-cache-policy
        #[arg(long, default_value = "", hide_default_value = true)]
        policy: String,
    },
    /// Remove every entry
    Clear,
    /// Check every entry, and remove those that are damaged
    Verify,
}

pub fn write_manual(text: &mut Vec<u8>) -> io::Result<()> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let manual = Man::new(command.clone());
    manual.render_title(text)?;
    manual.render_name_section(text)?;
    let mut page = Roff::new();
    page.control("SH", ["SYNOPSIS"])
        .text([bold("relto"), roman(" LLD_ARGS...")])
        .control("SH", ["COMMANDS"]);
    let leaves = command.get_subcommands().flat_map(|each| {
        if each.has_subcommands() { each.get_subcommands().collect() } else { vec![each] }
    });
    for leaf in leaves {
        let usage = leaf.clone().render_usage().to_string();
        page.control("TP", [])
            .text([bold(usage.trim_start_matches("Usage: "))])
            .text([roman(leaf.get_about().unwrap_or_default().to_string())]);
        for (name, help) in leaf
            .get_arguments()
            .filter_map(|arg| arg.get_long().filter(|name| *name != "help").zip(arg.get_help()))
        {
            page.control("br", []).text([bold(format!("--{name}")), roman(format!(": {help}"))]);
        }
    }
    page.control("SH", ["ENVIRONMENT"]).text([roman(
        "Each variable is also a key, in lower case and without RELTO_, of the TOML file \
         $XDG_CONFIG_HOME/relto/config.toml, or the one that RELTO_CONFIG names.",
    )]);
    for setting in SETTINGS {
        let text = format!("{}. Default: {}.", setting.meaning, setting.default).replace('`', "");
        page.control("TP", []).text([bold(setting.variable())]).text([roman(text)]);
    }
    page.control("SH", ["EXAMPLES"]).control("nf", []);
    EXAMPLES.lines().skip(1).for_each(|line| _ = page.text([roman(line.trim_start())]));
    text.write_all(page.control("fi", []).to_roff().as_bytes())
}
