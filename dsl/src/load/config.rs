//! Sizes and settings from a checkpoint's config.

use crate::{Module, Named, Scope, embedded::Outline};
use ggshape_runtime::Format;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::{any::type_name, rc::Rc};

/// A value, other than a size, that a model takes from its config.
///
/// `#[config(..)]` sets it, and any module below that reads it by having a field of its type. A
/// value that does not deserialise is an error, so an enum lists exactly what is supported.
pub trait Setting: Clone + Default + DeserializeOwned + Send + Sync + 'static {
    /// Whether a config that lacks its keys means the default. If not, that is an error.
    const IS_OPTIONAL: bool = false;
}

#[diagnostic::do_not_recommend]
impl<T: Setting> Module for T {
    const OUTLINE: Outline = Outline::Empty;

    fn load(scope: Scope<'_>) -> Self {
        scope.setting().unwrap_or_else(|| {
            let (field, name) = (&scope.fields, short_name::<T>());
            scope.fail(format!(
                "`{field}` needs a value: put `#[config({name} = ..)]` on the model"
            ));
            T::default()
        })
    }
}

#[diagnostic::do_not_recommend]
impl Module for Format {
    const OUTLINE: Outline = Outline::Empty;

    fn load(scope: Scope<'_>) -> Self {
        scope.checkpoint.format()
    }
}

/// What `#[config(..)]` can set: a named dim or a [`Setting`]. `Kind` tells the two apart.
#[diagnostic::on_unimplemented(
    message = "a config cannot set `{Self}`",
    label = "expected a name from `dims!`, or a setting"
)]
pub trait Configurable<Kind> {
    #[doc(hidden)]
    fn set(scope: &mut Scope, value: Option<Value>) -> Result<(), String>;
}

pub struct AsDim;
pub struct AsSetting;

#[diagnostic::do_not_recommend]
impl<D: Named> Configurable<AsDim> for D {
    fn set(scope: &mut Scope, value: Option<Value>) -> Result<(), String> {
        let size = value.map(|value| {
            // Some writers give every number a decimal point.
            let whole = value.as_f64().filter(|size| size.fract() == 0.0 && *size >= 1.0);
            whole.map(|size| size as usize).ok_or("it must be a whole number above 0")
        });
        let Some(size) = size.transpose()? else { return Ok(()) };
        scope
            .declarations
            .borrow_mut()
            .configure(D::default().is(size))
            .map_err(|error| error.to_string())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Setting> Configurable<AsSetting> for T {
    fn set(scope: &mut Scope, value: Option<Value>) -> Result<(), String> {
        let setting = match value {
            Some(value) => T::deserialize(value).map_err(|error| error.to_string())?,
            None if T::IS_OPTIONAL => T::default(),
            None => return Err("the model needs one".into()),
        };
        scope.settings.push(Rc::new(setting));
        Ok(())
    }
}

impl Scope<'_> {
    /// A setting's value here, if it has been set.
    pub fn setting<T: Setting>(&self) -> Option<T> {
        self.settings.iter().rev().find_map(|setting| setting.downcast_ref().cloned())
    }

    /// Sets a dim, or a setting from here down, from the first of the keys that the config has, or
    /// else from the default.
    pub fn configure<T: Configurable<Kind>, Kind>(
        mut self,
        keys: &[&str],
        default: Option<Value>,
    ) -> Self {
        let found = keys.iter().find_map(|key| self.look_up(key));
        if let Err(problem) = T::set(&mut self, found.clone().map(|(_, value)| value).or(default)) {
            self.fail(match found {
                Some((key, _)) if key == "*" => format!("in the config: {problem}"),
                Some((key, value)) => format!("`{key}` is {value}: {problem}"),
                None => format!(
                    "for `{}`, the config has none of {keys:?}: {problem}",
                    short_name::<T>()
                ),
            });
        }
        self
    }

    /// Makes loading fail if the config gives one of the keys a value that is not supported.
    pub fn require(self, keys: &[&str], supported: &[Value]) -> Self {
        for (key, value) in keys.iter().filter_map(|key| self.look_up(key)) {
            if !is_among(&value, supported) {
                let supported: Vec<String> = supported.iter().map(Value::to_string).collect();
                self.fail(format!(
                    "`{key}` is {value}, and this model supports only {}",
                    supported.join(" or ")
                ));
            }
        }
        self
    }

    /// Makes an `Option` here present just if the config gives one of the keys one of the values.
    pub fn when(mut self, keys: &[&str], values: &[Value]) -> Self {
        let mut found = keys.iter().filter_map(|key| self.look_up(key));
        self.is_wanted = Some(found.any(|(_, value)| is_among(&value, values)));
        self
    }

    /// A key as the config spells it, and its value. `{arch}` stands for a GGUF file's architecture,
    /// and a final `*` gathers the keys that start with what is before it into an object.
    pub(super) fn look_up(&self, key: &str) -> Option<(String, Value)> {
        let config = self.checkpoint.config();
        let key = match key.strip_prefix("{arch}") {
            Some(rest) => format!("{}{rest}", config.get("general.architecture")?.as_str()?),
            None => key.to_owned(),
        };
        let value = match key.strip_suffix('*') {
            None => config.get(&key)?,
            Some(start) => {
                let entry = |key: &str| {
                    Some((key.strip_prefix(start)?.into(), config.get(key).unwrap_or_default()))
                };
                let group: Map<String, Value> = config.keys().filter_map(entry).collect();
                (!group.is_empty()).then_some(group)?.into()
            }
        };
        Some((key, value))
    }
}

/// A list is, if each of its items is.
fn is_among(value: &Value, others: &[Value]) -> bool {
    if let Value::Array(items) = value {
        return items.iter().all(|item| is_among(item, others));
    }
    let is_same_number = |other: &Value| value.is_number() && other.as_f64() == value.as_f64();
    others.iter().any(|other| other == value || is_same_number(other))
}

fn short_name<T>() -> &'static str {
    type_name::<T>().rsplit("::").next().unwrap_or_default()
}
