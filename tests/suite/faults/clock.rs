//! A machine's wall clock, which a test can set wrong while its programs run. `clock.c` is the other half.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::Command;

use crate::world::{Run, World, epoch};

pub struct Clock {
    library: PathBuf,
    file: PathBuf,
}

impl Clock {
    pub fn new(world: &World, machine: &str) -> Clock {
        let clock =
            Clock { library: world.out.join("clock.so"), file: world.out.join(format!("{machine}.clock")) };
        if !clock.library.exists() {
            let mut cc = world.command("cc");
            cc.args(["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-xc", "-", "-o"])
                .arg(&clock.library);
            cc.run_with(include_str!("clock.c")).ok();
        }
        clock.set_off_by(0);
        clock
    }

    /// Makes the program go by this clock, and those that it starts outside a sandbox.
    pub fn attach(&self, command: &mut Command) {
        command.env("LD_PRELOAD", &self.library).env("CLOCK", &self.file);
    }

    pub fn set_off_by(&self, seconds: i64) {
        // Running programs have the file mapped, so it is written in place.
        let file = File::options().write(true).create(true).truncate(false).open(&self.file).unwrap();
        file.write_all_at(&[epoch().to_ne_bytes(), seconds.to_ne_bytes()].concat(), 0).unwrap();
    }
}

#[test]
fn the_program_goes_by_a_clock_that_is_set_wrong() {
    let world = World::new();
    let (board, clock) = (world.board("shop", &[], crate::world::Value::Null), Clock::new(&world, "north"));
    clock.set_off_by(1_000_000_000 - epoch());
    let mut create = board.karr_command(&["create", "From the past"]);
    clock.attach(&mut create);
    create.run().ok();
    assert_eq!(&board.card(1)["created"].as_str().unwrap()[..10], "2001-09-09");
}
