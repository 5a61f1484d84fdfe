//! Whose words count: those of the token's own user, of a login under `trusted`, and of anybody who may push.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use anyhow::Result;

use super::api::{Api, Right};

/// Remembers what the forge has said for one visit only, since a right can be taken away.
pub struct Writers {
    trusted: Vec<String>,
    own: OnceCell<String>,
    asked: RefCell<BTreeMap<String, Right>>,
}

impl Writers {
    pub fn new(trusted: &[String]) -> Writers {
        Writers { trusted: trusted.to_owned(), own: OnceCell::new(), asked: RefCell::default() }
    }

    pub fn include(&self, api: &Api, login: Option<&str>) -> Result<bool> {
        Ok(login.map(|login| self.right_of(api, login)).transpose()? == Some(Right::Granted))
    }

    /// Somebody of whom the forge does not tell is asked about again in the next visit.
    pub fn right_of(&self, api: &Api, login: &str) -> Result<Right> {
        if self.own.get().is_none() {
            let _ = self.own.set(api.login()?);
        }
        if self.trusted.iter().chain(self.own.get()).any(|known| known.eq_ignore_ascii_case(login)) {
            return Ok(Right::Granted);
        }
        let known = self.asked.borrow().get(login).copied();
        let right = known.map_or_else(|| api.dialect.may_push(api, login), Ok)?;
        self.asked.borrow_mut().insert(login.to_owned(), right);
        Ok(right)
    }

    pub fn unknown(&self) -> Vec<String> {
        let asked = self.asked.borrow();
        asked.iter().filter(|(_, right)| **right == Right::Unknown).map(|(login, _)| login.clone()).collect()
    }
}
