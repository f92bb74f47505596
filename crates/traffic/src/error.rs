//! Failures, told apart by whose fault they are.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Input(String),
    #[error("cannot write the traffic: {0}")]
    Output(#[from] std::io::Error),
}

impl Error {
    pub fn input(message: impl ToString) -> Self {
        Self::Input(message.to_string())
    }

    /// Names the file, if the fault is the file's.
    pub fn about(self, file: &str) -> Self {
        match self {
            Self::Input(problem) => Self::Input(format!("{file}: {problem}")),
            other => other,
        }
    }

    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Input(_) => 2,
            Self::Output(_) => 1,
        }
    }
}
