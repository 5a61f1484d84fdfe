//! The board as the files of kanban-md: `config.yml`, and one Markdown file for each card.

mod baseline;
mod card_file;
mod config_file;
mod directory;
mod export;
pub mod ignore;
mod import;
mod plan;

pub use baseline::{Baseline, Files};
pub use card_file::parse_card;
pub use config_file::{CONFIG_FILE, ConfigFile};
pub use export::{Export, Overwrite};
pub use import::{Extent, Imported};
