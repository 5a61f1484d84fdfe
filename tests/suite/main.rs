//! The real binary against real git repositories, remotes and processes. Every test has a sealed
//! [`world::World`] of its own.

mod world;

mod classify;
mod done;
mod examples;
mod faults;
mod fleet;
mod forge;
mod hub;
mod karr;
mod land;
mod layers;
mod notify;
mod operate;
mod real_cli;
mod sandbox;
mod spend;
mod sync;
mod tick;
mod triage;
